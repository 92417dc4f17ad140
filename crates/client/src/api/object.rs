//! What every public class has in common. One Octave type carries arrays of them all.

use std::any::Any;
use std::sync::Arc;

use parhive_core::{Result, fail};

use super::value::{Value, choose, pairs};
use super::{cluster, pool, worker, wrong_arguments};

pub struct Class {
    pub name: &'static str,
    /// For `isa`.
    pub parents: &'static [&'static str],
    pub properties: &'static [&'static str],
}

const CLASSES: [&Class; 5] =
    [&cluster::LOCAL, &pool::POOL, &pool::PROCESS_POOL, &worker::TASK, &worker::WORKER];

pub fn class_named(name: &str) -> Option<&'static Class> {
    CLASSES.into_iter().find(|class| class.name == name)
}

impl Class {
    pub fn property(&self, name: &str) -> Result<&'static str> {
        choose("property", name, self.properties)
    }

    pub fn read_only(&self, property: &str) -> Result<()> {
        fail!("readOnly", "the property {property} of this {} cannot be changed.", self.name)
    }
}

/// A `property` is always one of the class's own, spelled as it is there.
pub trait Object: Any + Send + Sync {
    fn class(&self) -> &'static Class;
    fn get(&self, property: &str) -> Result<Value>;

    fn set(&self, property: &str, _value: &Value) -> Result<()> {
        self.class().read_only(property)
    }

    fn is_valid(&self) -> bool {
        true
    }

    fn delete(&self) -> Result<()> {
        fail!("usage", "a {} cannot be deleted. Clear the variable instead.", self.class().name)
    }
}

/// Fixed values, such as those of another process's object.
pub struct Record {
    pub class: &'static Class,
    pub values: Vec<(String, Value)>,
}

impl Record {
    pub fn new(class: &'static Class, values: impl IntoIterator<Item = Value>) -> Arc<Self> {
        let names = class.properties.iter().map(|&name| name.into());
        Arc::new(Self { class, values: names.zip(values).collect() })
    }
}

impl Object for Record {
    fn class(&self) -> &'static Class {
        self.class
    }

    fn get(&self, property: &str) -> Result<Value> {
        let found = self.values.iter().find(|(name, _)| name == property);
        Ok(found.map_or(Value::EMPTY, |(_, value)| value.clone()))
    }
}

fn all_properties(object: &dyn Object) -> Result<Vec<(String, Value)>> {
    object.class().properties.iter().map(|&name| Ok((name.into(), object.get(name)?))).collect()
}

fn get(object: &dyn Object, name: &Value) -> Result<Value> {
    match name {
        Value::Cell(names) => {
            names.iter().map(|n| get(object, n)).collect::<Result<_>>().map(Value::Cell)
        }
        _ => object.get(object.class().property(&name.as_text("A property's name")?)?),
    }
}

fn describe(class: &Class, objects: &[Arc<dyn Object>]) -> Result<String> {
    let [object] = objects else {
        return Ok(format!("  array of {} {} objects\n", objects.len(), class.name));
    };
    let width = class.properties.iter().map(|name| name.len()).max().unwrap_or(0);
    let rows = all_properties(&**object)?
        .into_iter()
        .map(|(name, value)| format!("    {name:>width$}: {value}\n"));
    Ok(format!("  {} with properties:\n\n{}", class.name, rows.collect::<String>()))
}

pub(super) fn call_method(
    class: &'static Class,
    objects: &[Arc<dyn Object>],
    method: &str,
    arguments: &[Value],
) -> Result<Option<Value>> {
    let each = |one: &dyn Fn(&dyn Object) -> Result<Value>| match objects {
        [object] => one(&**object),
        _ => objects.iter().map(|object| one(&**object)).collect::<Result<_>>().map(Value::Cell),
    };
    Ok(match (method, arguments) {
        ("get", []) => Some(each(&|object| all_properties(object).map(Value::Struct))?),
        ("get", [name]) => Some(each(&|object| get(object, name))?),
        ("set", [_, ..]) => {
            for (name, value) in pairs(arguments)? {
                objects.iter().try_for_each(|o| o.set(o.class().property(&name)?, value))?;
            }
            None
        }
        ("delete", []) => objects.iter().try_for_each(|object| object.delete()).map(|()| None)?,
        ("isvalid", []) => {
            Some(Value::Numbers(objects.iter().map(|object| object.is_valid().into()).collect()))
        }
        ("properties", []) => {
            Some(Value::Cell(class.properties.iter().map(|&p| p.into()).collect()))
        }
        ("isprop", [name]) => Some(class.property(&name.as_text("The name")?).is_ok().into()),
        ("describe", []) => Some(describe(class, objects)?.as_str().into()),
        _ => return wrong_arguments(method),
    })
}
