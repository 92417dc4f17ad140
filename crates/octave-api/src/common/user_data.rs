//! The `UserData` property, which is never stored with a job or sent to a cluster.

use std::collections::BTreeMap;
use std::sync::Mutex;

use parhive_core::lock;
use parhive_core::model::TaskId;
use parhive_interp::value::Value;

/// The `UserData` of an object that holds its own.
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

/// The identity of a job or a job manager; for a task, its job's identity and its own id.
pub type Owner = (u64, Option<TaskId>);

/// Keyed by owner, since many objects can refer to the same job, task or job manager.
static SHARED: Mutex<BTreeMap<Owner, Value>> = Mutex::new(BTreeMap::new());

pub fn get(owner: Owner) -> Value {
    lock(&SHARED).get(&owner).cloned().unwrap_or(Value::EMPTY)
}

pub fn set(owner: Owner, value: &Value) {
    lock(&SHARED).insert(owner, value.clone());
}

/// Forgetting a job also forgets its tasks.
pub fn forget((job, task): Owner) {
    let all = (job, task)..=(job, task.or(Some(TaskId::MAX)));
    let _forgotten: Vec<_> = lock(&SHARED).extract_if(all, |_, _| true).collect();
}
