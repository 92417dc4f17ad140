//! The `Composite` class.

use std::sync::Arc;

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::object::{Class, Object};
use parhive_interp::value::Value;
use parhive_pool::composite::{self, CompositeEntry};

use super::placement::{BlockPlacement, WorkerRequest};
use crate::common::handle::Handle;

pub const COMPOSITE: Class =
    Class { name: "Composite", describe: Some(describe), ..Class::DEFAULT };

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let line = |entry: &Arc<CompositeEntry>| {
        let content = match (entry.outline(), entry.loss()) {
            (_, Some(loss)) => format!("lost. {loss}"),
            (outline, None) => outline.unwrap_or("no value").into(),
        };
        format!("    Worker {}: {content}\n", entry.rank + 1)
    };
    Ok(format!(
        "  Composite:\n\n{}",
        Handle::targets_among(objects).iter().map(line).collect::<String>()
    ))
}

pub fn composite_of(entries: impl IntoIterator<Item = CompositeEntry>) -> Value {
    Handle::row(&COMPOSITE, entries.into_iter().map(Arc::new))
}

impl Object for Handle<CompositeEntry> {
    fn class(&self) -> &'static Class {
        &COMPOSITE
    }

    fn get(&self, _: &str) -> Result<Value> {
        Ok(Value::EMPTY)
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.loss().is_none())
    }

    /// Only `save` calls this, since a Composite cannot be sent.
    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        if self.rank == 0 {
            let message =
                "a Composite's values stay on its workers, and are not saved. Save C(:) instead.";
            octave()?.host.warn(Error::new(ErrorId::CompositeNotSaved, message));
        }
        Ok(vec![("Value".into(), self.outline().unwrap_or_default().into())])
    }
}

pub fn entries(composite: &Value) -> Result<Vec<Arc<CompositeEntry>>> {
    Handle::targets(composite)
        .map_or_else(|| composite.invalid("The first argument", "a Composite"), Ok)
}

pub fn create(arguments: &[Value]) -> Result<Value> {
    Ok(match WorkerRequest::new(arguments)?.choose_workers()? {
        BlockPlacement::OnWorkers(block_workers) => composite_of(
            (0..block_workers.slots.len())
                .map(|rank| CompositeEntry::on_worker(&block_workers, rank, None)),
        ),
        BlockPlacement::InProcess | BlockPlacement::NoPool(_) => {
            composite_of([CompositeEntry::on_client(None)])
        }
    })
}

pub fn exist(composite: &Value) -> Result<Value> {
    let has_value =
        |it: &Arc<CompositeEntry>| f64::from(it.outline().is_some() && it.loss().is_none());
    Ok(Value::Numbers(entries(composite)?.iter().map(has_value).collect()))
}

/// Gives one entry a new value. The call's arguments are the entry, the value, and text with the
/// value's size and class.
pub fn replace(old: &Value, outline: &Value) -> Result<Value> {
    let (host, value, outline) =
        (octave()?.host, ValueSource::Argument(ArgumentRef::whole(1)), outline.as_text("")?);
    let Some(old) = Handle::<CompositeEntry>::target(old) else {
        return old.invalid("What is replaced", "one entry");
    };
    Ok(composite_of([match &old.workers {
        Some(block_workers) => {
            composite::store(&old, block_workers, host.pack(value, true)?, outline)?
        }
        None => CompositeEntry::on_client(Some((host.keep(value)?, outline))),
    }]))
}
