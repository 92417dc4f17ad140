//! The `UserData` property, which stays in this Octave.

use std::collections::BTreeMap;
use std::sync::Mutex;

use parhive_core::lock;
use parhive_core::model::TaskId;
use parhive_interp::value::Value;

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

/// The identity of a job or a job manager, and a task of that job.
pub type Owner = (u64, Option<TaskId>);

/// By owner, since many objects can stand for one of them.
static SHARED: Mutex<BTreeMap<Owner, Value>> = Mutex::new(BTreeMap::new());

pub fn get(owner: Owner) -> Value {
    lock(&SHARED).get(&owner).cloned().unwrap_or(Value::EMPTY)
}

pub fn set(owner: Owner, value: &Value) {
    lock(&SHARED).insert(owner, value.clone());
}

/// A job's tasks go with it.
pub fn forget((job, task): Owner) {
    let all = (job, task)..=(job, task.or(Some(TaskId::MAX)));
    let _forgotten: Vec<_> = lock(&SHARED).extract_if(all, |_, _| true).collect();
}
