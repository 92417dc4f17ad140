//! Converts values and objects between their Rust form and the flat struct that C++ reads.

use std::sync::Arc;

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::kept::take_unwanted as take_dropped_values;
use parhive_interp::object::{Class, Object, Record};
use parhive_interp::value::Value;

use crate::error::{Outcome, guarded};
use crate::payload::View;
use ffi::ValueKind;

#[cxx::bridge(namespace = "parhive::ffi")]
pub mod ffi {
    extern "C++" {
        include!("bridge/src/payload.rs.h");
        type View = crate::payload::View;
    }

    enum ValueKind {
        Nothing,
        Logical,
        Numbers,
        Text,
        Cell,
        Struct,
        Objects,
        Function,
        Encoded,
        Borrowed,
        Kept,
        Item,
        Spread,
        Columns,
        StackedColumns,
        Rows,
        Structs,
        Other,
    }

    struct Value {
        kind: ValueKind,
        is_column: bool,
        numbers: Vec<f64>,
        /// The text, or the name of the class.
        text: Vec<u8>,
        fields: Vec<String>,
        items: Vec<Value>,
        objects: Vec<Handle>,
        /// In place of `objects`, on the way to Rust.
        array: Vec<Array>,
        encoded: Vec<View>,
        kept: Vec<KeptValue>,
    }

    extern "Rust" {
        type Handle;
        fn share(self: &Handle) -> Box<Handle>;
        fn identity(self: &Handle) -> u64;
        /// No object, if the class has nothing to fill a gap with.
        fn placeholder(class_name: &str) -> Result<Value>;

        type Array;
        fn new_array(objects: &Value) -> Box<Array>;
        fn push_object(value: &mut Value, object: &Handle);
        fn push_array(value: &mut Value, array: &Array);

        type KeptValue;
        fn number(self: &KeptValue) -> u64;
        fn take_dropped_values() -> Vec<u64>;

        fn class_parents(name: &str) -> Result<Vec<String>>;
        /// The object of the class that the struct is a snapshot of.
        fn from_snapshot(class_name: &str, snapshot: &Value) -> Result<Value>;
    }
}

/// An object of a public class, such as a job or a pool.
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

/// An array of objects of one public class.
pub struct Array(Arc<parhive_interp::object::ObjectArray>);

pub fn new_array(objects: &ffi::Value) -> Box<Array> {
    Box::new(Array(Arc::new(
        objects.objects.iter().map(|handle| handle.0.clone()).collect::<Vec<_>>().into(),
    )))
}

pub fn push_array(value: &mut ffi::Value, array: &Array) {
    value.array.push(Array(array.0.clone()));
}

/// An Octave value that C++ keeps for Rust, under a number.
pub struct KeptValue(Arc<parhive_interp::kept::KeptValue>);

impl KeptValue {
    pub fn number(&self) -> u64 {
        self.0.0
    }
}

pub fn placeholder(class_name: &str) -> Outcome<ffi::Value> {
    let make = class(class_name)?.placeholder;
    Ok(export_optional(make.map(|make| Value::one(make()))))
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

pub fn from_snapshot(class_name: &str, snapshot: &ffi::Value) -> Outcome<ffi::Value> {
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

/// Converts a value from C++.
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
            value.array.first().map(|array| array.0.clone()).unwrap_or_default(),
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

fn with_items(kind: ValueKind, items: Vec<Value>) -> ffi::Value {
    ffi::Value { items: items.into_iter().map(export).collect(), ..blank(kind) }
}

pub fn export_optional(value: Option<Value>) -> ffi::Value {
    value.map_or(blank(ValueKind::Nothing), export)
}

/// Converts a value for C++.
pub fn export(value: Value) -> ffi::Value {
    match value {
        Value::Logical(flag) => {
            ffi::Value { numbers: vec![flag.into()], ..blank(ValueKind::Logical) }
        }
        Value::Numbers(numbers) => ffi::Value { numbers, ..blank(ValueKind::Numbers) },
        Value::Text(text) => ffi::Value { text, ..blank(ValueKind::Text) },
        Value::Cell(items) => with_items(ValueKind::Cell, items),
        Value::Rows(items) => with_items(ValueKind::Rows, items),
        Value::Structs(fields, items) => {
            ffi::Value { fields, ..with_items(ValueKind::Structs, items) }
        }
        Value::Column(row) => ffi::Value { is_column: true, ..export(*row) },
        Value::Encoded(it) => {
            ffi::Value { encoded: vec![View(Ok(it.bytes.clone()))], ..blank(ValueKind::Encoded) }
        }
        Value::Borrowed(encoded) => ffi::Value { kind: ValueKind::Borrowed, ..export(*encoded) },
        Value::Kept(it) => ffi::Value { kept: vec![KeptValue(it)], ..blank(ValueKind::Kept) },
        Value::Item(cell, place) => {
            ffi::Value { numbers: vec![place as f64], ..with_items(ValueKind::Item, vec![*cell]) }
        }
        Value::Spread(cell) => with_items(ValueKind::Spread, vec![*cell]),
        Value::Columns { rows, count, stacks } => {
            let kind = if stacks { ValueKind::StackedColumns } else { ValueKind::Columns };
            ffi::Value { numbers: vec![count as f64], ..with_items(kind, rows) }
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
