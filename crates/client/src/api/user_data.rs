//! The `UserData` property, which stays in this Octave.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::value::Value;
use crate::lock;

#[derive(Default)]
pub struct UserData(Mutex<Option<Value>>);

impl UserData {
    pub fn get(&self) -> Value {
        lock(&self.0).clone().unwrap_or(Value::EMPTY)
    }

    pub fn set(&self, value: &Value) {
        *lock(&self.0) = Some(value.clone());
    }
}

/// That of jobs and tasks, by identity, since many objects can stand for one of them.
static SHARED: Mutex<BTreeMap<u64, Value>> = Mutex::new(BTreeMap::new());

pub fn get(identity: u64) -> Value {
    lock(&SHARED).get(&identity).cloned().unwrap_or(Value::EMPTY)
}

pub fn set(identity: u64, value: &Value) {
    lock(&SHARED).insert(identity, value.clone());
}

pub fn forget(identity: u64) {
    lock(&SHARED).remove(&identity);
}
