//! Makes the `pool` crate's types Octave objects, so that they need not know of Octave's classes.

use std::ops::Deref;
use std::sync::Arc;

use parhive_interp::object::{Class, Object, downcast};
use parhive_interp::value::Value;

/// An Octave object that refers to a `T`. Any number of handles may refer to the same one.
pub struct Handle<T>(pub Arc<T>);

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Handle<T>
where
    Self: Object,
{
    pub fn value(target: Arc<T>) -> Value {
        Arc::new(Self(target)).into()
    }

    pub fn row(class: &'static Class, targets: impl IntoIterator<Item = Arc<T>>) -> Value {
        Value::row(class, targets.into_iter().map(|target| Arc::new(Self(target))))
    }

    /// `None` unless `value` is one handle of this type.
    pub fn target(value: &Value) -> Option<Arc<T>> {
        value.object::<Self>().map(|handle| handle.0.clone())
    }

    /// `None` unless `value` is an array of handles of this type, or an empty array of objects.
    pub fn targets(value: &Value) -> Option<Vec<Arc<T>>> {
        Some(value.objects::<Self>()?.iter().map(|handle| handle.0.clone()).collect())
    }

    /// Leaves out the objects of other types.
    pub fn targets_among(objects: &[Arc<dyn Object>]) -> Vec<Arc<T>> {
        downcast::<Self>(objects).iter().map(|handle| handle.0.clone()).collect()
    }

    /// An identity that all handles of one target share.
    pub fn address(&self) -> u64 {
        Arc::as_ptr(&self.0).addr() as u64
    }
}
