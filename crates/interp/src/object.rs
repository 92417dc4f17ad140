//! What every public class has in common. One Octave type carries arrays of them all.

use std::any::Any;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Arc, Mutex};

use parhive_core::{ErrorId, Result, fail};

use crate::value::{Value, choose};

type Describe = fn(&[Arc<dyn Object>]) -> Result<String>;
type Revive = fn(&Record) -> Result<Arc<dyn Object>>;

pub struct Class {
    pub name: &'static str,
    /// For `isa`.
    pub parents: &'static [&'static str],
    pub properties: &'static [&'static str],
    /// Classic names, each with the property that it stands for. They are never listed.
    pub aliases: &'static [(&'static str, &'static str)],
    /// The display of an array, where a list of properties will not do.
    pub describe: Option<Describe>,
    /// Makes a working object from a snapshot. Without it, the copy is a read-only [`Record`].
    pub revive: Option<Revive>,
    /// What fills the gaps in an array.
    pub placeholder: Option<fn() -> Arc<dyn Object>>,
}

/// The items of one Octave array. It lasts until that changes, so a call need not read them all.
#[derive(Default)]
pub struct Array {
    items: Vec<Arc<dyn Object>>,
    /// For what a function has worked out about them.
    pub memo: Mutex<Option<Box<dyn Any + Send>>>,
}

impl From<Vec<Arc<dyn Object>>> for Array {
    fn from(items: Vec<Arc<dyn Object>>) -> Self {
        Self { items, memo: Mutex::default() }
    }
}

impl std::ops::Deref for Array {
    type Target = [Arc<dyn Object>];

    fn deref(&self) -> &Self::Target {
        &self.items
    }
}

impl Class {
    pub const PLAIN: Self = Self {
        name: "",
        parents: &[],
        properties: &[],
        aliases: &[],
        describe: None,
        revive: None,
        placeholder: None,
    };

    pub fn property(&self, name: &str) -> Result<&'static str> {
        match self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name.trim())) {
            Some((_, property)) => Ok(property),
            None => choose(ErrorId::UnknownProperty, name, self.properties),
        }
    }

    pub fn read_only(&self, property: &str) -> Result<()> {
        fail!(ErrorId::ReadOnly, "the property {property} of this {} cannot be changed.", self.name)
    }
}

/// A `property` is always one of the class's own, spelled as it is there.
pub trait Object: Any + Send + Sync {
    fn class(&self) -> &'static Class;
    fn get(&self, property: &str) -> Result<Value>;

    /// Item `index` of an array, counted from 1, where that is quicker than getting all of it.
    fn item(&self, _property: &str, _index: u32) -> Result<Option<Value>> {
        Ok(None)
    }

    fn set(&self, property: &str, _value: &Value) -> Result<()> {
        self.class().read_only(property)
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(true)
    }

    /// What `==` compares. It fits a double.
    fn identity(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    /// What `save` stores, and what travels to another process.
    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        named(self, self.class().properties)
    }

    fn delete(&self) -> Result<()> {
        fail!(
            ErrorId::Usage,
            "a {} cannot be deleted. Clear the variable instead.",
            self.class().name
        )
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

    pub fn identity_in(&self, property: &str) -> Result<u64> {
        Ok(self.get(property)?.number().unwrap_or_default() as u64)
    }

    pub fn revive(self) -> Result<Arc<dyn Object>> {
        match self.class.revive {
            Some(revive) => revive(&self),
            None => Ok(Arc::new(self)),
        }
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

/// The identity of whatever `key` names, in every object that stands for it.
pub fn identity_of(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key) >> (64 - f64::MANTISSA_DIGITS)
}

/// No other process makes the same.
pub fn random_identity() -> u64 {
    identity_of(parhive_protocol::random_bytes::<8>())
}

pub fn named(object: &(impl Object + ?Sized), names: &[&str]) -> Result<Vec<(String, Value)>> {
    names.iter().map(|&name| Ok((name.into(), object.get(name)?))).collect()
}

/// The items of `objects` that are a `T`.
pub fn downcast<T: Object>(objects: &[Arc<dyn Object>]) -> Vec<Arc<T>> {
    objects.iter().filter_map(|object| Arc::downcast(object.clone()).ok()).collect()
}

/// A heading, and a line for each of `rows`.
pub fn list_properties(class: &Class, rows: Vec<(String, Value)>) -> String {
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let rows = rows.into_iter().map(|(name, value)| format!("    {name:>width$}: {value}\n"));
    format!("  {} with properties:\n\n{}", class.name, rows.collect::<String>())
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}
