//! The `Composite` class.

use std::sync::Arc;

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::interpreter::{Pick, Source, octave};
use parhive_interp::object::{Class, Object};
use parhive_interp::value::Value;
use parhive_pool::composite::{self, Entry};

use super::placement::{Placing, WorkerRequest};
use crate::common::handle::Handle;

pub const COMPOSITE: Class = Class { name: "Composite", describe: Some(describe), ..Class::PLAIN };

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let line = |entry: &Arc<Entry>| {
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

pub fn composite_of(entries: impl IntoIterator<Item = Entry>) -> Value {
    Handle::row(&COMPOSITE, entries.into_iter().map(Arc::new))
}

impl Object for Handle<Entry> {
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

pub fn entries(composite: &Value) -> Result<Vec<Arc<Entry>>> {
    Handle::targets(composite)
        .map_or_else(|| composite.wrong("The first argument", "a Composite"), Ok)
}

pub fn create(arguments: &[Value]) -> Result<Value> {
    Ok(match WorkerRequest::new(arguments)?.choose_workers()? {
        Placing::On(crew) => {
            composite_of((0..crew.slots.len()).map(|rank| Entry::on_worker(&crew, rank, None)))
        }
        Placing::Here | Placing::ForLackOfPool(_) => composite_of([Entry::here(None)]),
    })
}

pub fn exist(composite: &Value) -> Result<Value> {
    let has_value = |it: &Arc<Entry>| f64::from(it.outline().is_some() && it.loss().is_none());
    Ok(Value::Numbers(entries(composite)?.iter().map(has_value).collect()))
}

/// Gives one entry a new value. The call's arguments are the entry, the value, and text with the
/// value's size and class.
pub fn replace(old: &Value, outline: &Value) -> Result<Value> {
    let (host, value, outline) =
        (octave()?.host, Source::Value(Pick::whole(1)), outline.as_text("")?);
    let Some(old) = Handle::<Entry>::target(old) else {
        return old.wrong("What is replaced", "one entry");
    };
    Ok(composite_of([match &old.crew {
        Some(crew) => composite::store(&old, crew, host.pack(value, true)?, outline)?,
        None => Entry::here(Some((host.keep(value)?, outline))),
    }]))
}
