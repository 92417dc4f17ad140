//! One operation of the API: its handler, and what the OpenAPI description says about it.

use parhive_core::Result;
use parhive_report::records;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::{HttpMethod, Object, Ref, RefOr, Schema, Type};

use super::ApiCall;

/// Schemas, by name.
pub type Schemas = Vec<(String, RefOr<Schema>)>;

/// The type of [`add_schema`] for some `T`.
pub type AddSchema = fn(&mut Schemas) -> Ref;

/// Returns the JSON to answer with, or `None` for 204.
type Handler = Box<dyn Fn(&ApiCall) -> Result<Option<String>> + Send + Sync>;

/// Adds the schemas of `T` and of the types that it refers to. Returns a reference to that of `T`.
pub fn add_schema<T: ToSchema>(schemas: &mut Schemas) -> Ref {
    schemas.push((T::name().into(), T::schema()));
    T::schemas(schemas);
    Ref::from_schema_name(T::name())
}

/// A parameter of the query string. All are optional.
#[derive(Clone, Copy)]
pub struct QueryOption {
    pub name: &'static str,
    pub schema: fn() -> Object,
    pub description: Option<&'static str>,
}

impl QueryOption {
    pub const fn new(name: &'static str, schema: fn() -> Object) -> Self {
        Self { name, schema, description: None }
    }

    pub const fn text(name: &'static str) -> Self {
        Self::new(name, || Object::with_type(Type::String))
    }

    pub const fn integer(name: &'static str) -> Self {
        Self::new(name, || Object::with_type(Type::Integer))
    }

    pub const fn described(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }
}

pub struct ApiOperation {
    pub method: HttpMethod,
    /// Relative to `/api/v1`.
    pub path: &'static str,
    pub summary: &'static str,
    /// The options that it accepts, besides `cluster`.
    pub options: &'static [QueryOption],
    pub body: Option<AddSchema>,
    /// `None` if it answers with 204.
    pub answer: Option<AddSchema>,
    pub handler: Handler,
}

impl ApiOperation {
    fn new(
        method: HttpMethod,
        path: &'static str,
        answer: Option<AddSchema>,
        handler: Handler,
    ) -> Self {
        Self { method, path, summary: "", options: &[], body: None, answer, handler }
    }

    /// An operation that answers with JSON. The handler's return type gives the answer's schema.
    pub fn json<T: Serialize + ToSchema + 'static>(
        method: HttpMethod,
        path: &'static str,
        handler: fn(&ApiCall) -> Result<T>,
    ) -> Self {
        let handler =
            move |call: &ApiCall| handler(call).map(|answer| Some(records::to_line(&answer)));
        Self::new(method, path, Some(add_schema::<T>), Box::new(handler))
    }

    pub fn no_content(
        method: HttpMethod,
        path: &'static str,
        handler: fn(&ApiCall) -> Result<()>,
    ) -> Self {
        Self::new(method, path, None, Box::new(move |call| handler(call).map(|()| None)))
    }

    pub fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn options(self, options: &'static [QueryOption]) -> Self {
        Self { options, ..self }
    }

    pub fn body<T: ToSchema>(self) -> Self {
        Self { body: Some(add_schema::<T>), ..self }
    }
}
