//! The `codistributor1d` class.

use std::sync::Arc;

use parhive_array::{Codistributor, even_partition};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::object::{Class, Object, Record, identity_of};
use parhive_interp::value::{Value, wrong_arguments};
use parhive_spmd::Team;
use parhive_transport::word_size::check_size;

use crate::common::handle::Handle;

pub const CODISTRIBUTOR: Class = Class {
    name: "codistributor1d",
    parents: &["codistributor"],
    properties: &["Dimension", "Partition", "Cached"],
    revive: Some(revive),
    ..Class::DEFAULT
};

fn sizes(what: &str, given: &Value) -> Result<Option<Vec<usize>>> {
    match given {
        Value::Numbers(all)
            if all.iter().all(|it| (0.0..1e15).contains(it) && it.fract() == 0.0) =>
        {
            check_size(&[all.iter().copied().fold(0.0, f64::max) as u64])?;
            Ok(Some(all.iter().map(|&it| it as usize).collect()).filter(|_| !all.is_empty()))
        }
        _ => given.invalid(what, "a row of whole numbers"),
    }
}

fn row(sizes: Option<&Vec<usize>>) -> Value {
    Value::Numbers(sizes.into_iter().flatten().map(|&it| it as f64).collect())
}

fn from_properties([dimension, partition, dims]: [&Value; 3]) -> Result<Codistributor> {
    let number =
        if dimension.is_empty() { 0 } else { dimension.as_integer("The dimension", 0, 64)? };
    let axis = (number as usize).checked_sub(1);
    Ok(Codistributor {
        axis,
        partition: sizes("The partition", partition)?,
        dims: sizes("The size", dims)?,
    })
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let revived = from_properties([
        &record.get("Dimension")?,
        &record.get("Partition")?,
        &record.get("Size")?,
    ])?;
    Ok(Arc::new(Handle(revived.into())))
}

impl Object for Handle<Codistributor> {
    fn class(&self) -> &'static Class {
        &CODISTRIBUTOR
    }

    fn get(&self, property: &str) -> Result<Value> {
        Ok(match property {
            "Dimension" => self.axis.map_or(0, |axis| axis + 1).into(),
            "Partition" => row(self.partition.as_ref()),
            "Size" => row(self.dims.as_ref()),
            _ => Value::Struct(vec![("GlobalSize".into(), self.get("Size")?)]),
        })
    }

    fn identity(&self) -> u64 {
        identity_of((self.axis, &self.partition, &self.dims))
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        parhive_interp::object::property_values(self, &["Dimension", "Partition", "Size"])
    }
}

/// If the array's size is given, an unset dimension or partition gets its default for this block's
/// workers.
fn create(arguments: &[Value]) -> Result<Value> {
    let unset = Value::EMPTY;
    let mut codistributor =
        from_properties([0, 1, 2].map(|index| arguments.get(index).unwrap_or(&unset)))?;
    if let Some(dims) = &codistributor.dims {
        let layout = codistributor.lay_out(
            dims,
            codistributor.partition.as_ref().map_or(Team::current().size as usize, Vec::len),
        )?;
        (codistributor.axis, codistributor.partition) =
            (Some(layout.axis), Some(layout.partition()));
    }
    Ok(Handle::value(codistributor.into()))
}

pub fn call(function: &str, arguments: &[Value]) -> Result<Value> {
    match (function, arguments) {
        ("codistributor" | "codistributor1d", []) => create(&[]),
        ("codistributor", [scheme, rest @ ..]) if scheme.text().is_some_and(|it| it == "1d") => {
            call("codistributor1d", rest)
        }
        ("codistributor", _) => fail!(
            ErrorId::DistributedUnsupported,
            "the only scheme of distribution is '1d'. Use codistributor1d."
        ),
        ("codistributor1d", _) if arguments.len() <= 3 => create(arguments),
        ("codistributor1d.unsetDimension", []) => Ok(0.0.into()),
        ("codistributor1d.unsetPartition", []) => Ok(Value::EMPTY),
        ("codistributor1d.defaultPartition", [length])
            if let Some(&[length]) = sizes("The length", length)?.as_deref() =>
        {
            Ok(row(Some(&even_partition(length, Team::current().size as usize))))
        }
        _ => wrong_arguments("codistributor1d"),
    }
}

/// `None` unless `value` is one `codistributor1d`.
pub fn codistributor_in(value: &Value) -> Option<Codistributor> {
    Handle::target(value).map(Arc::unwrap_or_clone)
}
