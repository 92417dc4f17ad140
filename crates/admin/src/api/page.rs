//! One page of a list.

use std::borrow::Cow;

use serde::Serialize;
use utoipa::openapi::{Array, Object, ObjectBuilder, Ref, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

#[derive(Serialize)]
pub struct Page<T> {
    /// The length of the whole list.
    pub total: usize,
    pub items: Vec<T>,
}

// The derive would copy the schema of `T` into each page's, and give all pages one name.
impl<T: ToSchema> PartialSchema for Page<T> {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .property("total", Object::with_type(Type::Integer))
            .property("items", Array::new(Ref::from_schema_name(T::name())))
            .into()
    }
}

impl<T: ToSchema> ToSchema for Page<T> {
    /// The plural: a page of `Job` is `Jobs`.
    fn name() -> Cow<'static, str> {
        T::name() + "s"
    }

    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((T::name().into(), T::schema()));
        T::schemas(schemas);
    }
}
