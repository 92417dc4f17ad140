//! The session, and calls to public functions.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use cxx::{CxxString, CxxVector};
use parhive_core::{Error, ErrorId, Result};
use parhive_interp::host::Installation;
use parhive_interp::interpreter;
use parhive_interp::object::{Class, Object, Record};
use parhive_interp::value::Value;
use parhive_octave_api::Session;
pub use parhive_octave_api::takes_data;

use crate::ffi::{self, ValueKind};
use crate::host::Octave;
use crate::payload::View;
use crate::{Outcome, guarded};

pub fn with_session<T>(work: impl FnOnce(&mut Session) -> Result<T>) -> Outcome<T> {
    guarded(|| Ok(Session::with(work)?))
}

pub fn begin_session(words: &CxxVector<CxxString>) {
    let mut words = words.iter().map(|word| OsStr::from_bytes(word.as_bytes()).to_owned());
    let executable = words.next().unwrap_or_default().into();
    interpreter::settle_in(&Octave, Installation { executable, template: words.collect() });
}

pub fn close_pools() -> Outcome<()> {
    with_session(|session| {
        session.close_all_pools();
        Ok(())
    })
}

pub fn call(function: &str, arguments: &[ffi::Value], outputs: usize) -> Outcome<ffi::Value> {
    let arguments = arguments.iter().map(import).collect::<Result<Vec<_>>>()?;
    let result = guarded(|| Ok(parhive_octave_api::call(function, arguments, outputs)?))?;
    Ok(result.map_or(blank(ValueKind::Nothing), export))
}

#[derive(Clone)]
pub struct Handle(Arc<dyn Object>);

impl Handle {
    pub fn share(&self) -> Box<Self> {
        Box::new(self.clone())
    }

    pub fn identity(&self) -> u64 {
        self.0.identity()
    }
}

pub fn push_object(value: &mut ffi::Value, object: &Handle) {
    value.objects.push(object.clone());
}

pub struct Array(Arc<parhive_interp::object::Array>);

pub fn new_array(objects: &ffi::Value) -> Box<Array> {
    Box::new(Array(Arc::new(
        objects.objects.iter().map(|it| it.0.clone()).collect::<Vec<_>>().into(),
    )))
}

pub fn push_array(value: &mut ffi::Value, array: &Array) {
    value.array.push(Array(array.0.clone()));
}

pub struct Held(Arc<parhive_interp::kept::Kept>);

impl Held {
    pub fn number(&self) -> u64 {
        self.0.0
    }
}

pub fn placeholder(class_name: &str) -> Outcome<ffi::Value> {
    let make = class(class_name)?.placeholder;
    Ok(make.map_or(blank(ValueKind::Nothing), |make| export(Value::one(make()))))
}

fn class(name: &str) -> Result<&'static Class> {
    let unknown = || {
        Error::new(ErrorId::UnknownClass, format!("this parhive has no class {name}. Upgrade it."))
    };
    parhive_octave_api::class_named(name).ok_or_else(unknown)
}

pub fn class_parents(name: &str) -> Outcome<Vec<String>> {
    Ok(class(name)?.parents.iter().map(|&parent| parent.into()).collect())
}

pub fn revive(class_name: &str, snapshot: &ffi::Value) -> Outcome<ffi::Value> {
    guarded(|| {
        let object = Record { class: class(class_name)?, values: fields(snapshot)? }.revive()?;
        Ok(export(Value::one(object)))
    })
}

fn fields(value: &ffi::Value) -> Result<Vec<(String, Value)>> {
    value
        .fields
        .iter()
        .zip(&value.items)
        .map(|(name, item)| Ok((name.clone(), import(item)?)))
        .collect()
}

pub fn import(value: &ffi::Value) -> Result<Value> {
    let name = || String::from_utf8_lossy(&value.text);
    Ok(match value.kind {
        ValueKind::Logical => Value::Logical(value.numbers == [1.0]),
        ValueKind::Numbers => Value::Numbers(value.numbers.clone()),
        ValueKind::Text => Value::Text(value.text.clone()),
        ValueKind::Cell => Value::Cell(value.items.iter().map(import).collect::<Result<_>>()?),
        ValueKind::Struct => Value::Struct(fields(value)?),
        ValueKind::Objects => Value::Objects(
            class(&name())?,
            value.array.first().map(|it| it.0.clone()).unwrap_or_default(),
        ),
        ValueKind::Function => Value::Function(name().into()),
        _ => Value::Other(name().into()),
    })
}

fn blank(kind: ValueKind) -> ffi::Value {
    ffi::Value {
        kind,
        is_column: false,
        numbers: vec![],
        text: vec![],
        fields: vec![],
        items: vec![],
        objects: vec![],
        array: vec![],
        encoded: vec![],
        kept: vec![],
    }
}

fn holding(kind: ValueKind, items: Vec<Value>) -> ffi::Value {
    ffi::Value { items: items.into_iter().map(export).collect(), ..blank(kind) }
}

pub fn export(value: Value) -> ffi::Value {
    match value {
        Value::Logical(flag) => {
            ffi::Value { numbers: vec![flag.into()], ..blank(ValueKind::Logical) }
        }
        Value::Numbers(numbers) => ffi::Value { numbers, ..blank(ValueKind::Numbers) },
        Value::Text(text) => ffi::Value { text, ..blank(ValueKind::Text) },
        Value::Cell(items) => holding(ValueKind::Cell, items),
        Value::Rows(items) => holding(ValueKind::Rows, items),
        Value::Structs(fields, items) => {
            ffi::Value { fields, ..holding(ValueKind::Structs, items) }
        }
        Value::Column(row) => ffi::Value { is_column: true, ..export(*row) },
        Value::Encoded(it) => {
            ffi::Value { encoded: vec![View(Ok(it.bytes.clone()))], ..blank(ValueKind::Encoded) }
        }
        Value::Borrowed(encoded) => ffi::Value { kind: ValueKind::Borrowed, ..export(*encoded) },
        Value::Kept(it) => ffi::Value { kept: vec![Held(it)], ..blank(ValueKind::Kept) },
        Value::Item(cell, place) => {
            ffi::Value { numbers: vec![place as f64], ..holding(ValueKind::Item, vec![*cell]) }
        }
        Value::Spread(cell) => holding(ValueKind::Spread, vec![*cell]),
        Value::Columns { rows, count, stacks } => {
            let kind = if stacks { ValueKind::StackedColumns } else { ValueKind::Columns };
            ffi::Value { numbers: vec![count as f64], ..holding(kind, rows) }
        }
        Value::Struct(all) => {
            let (fields, items) = all.into_iter().map(|(name, item)| (name, export(item))).unzip();
            ffi::Value { fields, items, ..blank(ValueKind::Struct) }
        }
        Value::Objects(class, objects) => {
            let objects = objects.iter().cloned().map(Handle).collect();
            ffi::Value { text: class.name.into(), objects, ..blank(ValueKind::Objects) }
        }
        Value::Function(_) | Value::Other(_) => blank(ValueKind::Numbers),
    }
}
