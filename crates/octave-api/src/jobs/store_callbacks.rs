//! `KeyUpdatedFcn` and `KeyRemovedFcn`. They run for each difference between two listings of a store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use parhive_core::{Result, lock};
use parhive_interp::object::Object;
use parhive_interp::value::Value;

use super::store::Store;
use crate::common::callback;

pub const PROPERTIES: [&str; 2] = ["KeyUpdatedFcn", "KeyRemovedFcn"];

/// By the store's identity. A store is here while it is watched.
static ALL: Mutex<BTreeMap<u64, [Value; 2]>> = Mutex::new(BTreeMap::new());

fn position(property: &str) -> usize {
    usize::from(property != PROPERTIES[0])
}

fn versions(store: &Store) -> Result<BTreeMap<String, u64>> {
    Ok(store.entries()?.into_iter().map(|entry| (entry.key, entry.value.version)).collect())
}

pub fn get(store: &Store, property: &str) -> Value {
    lock(&ALL).get(&store.identity()).map_or(Value::EMPTY, |it| it[position(property)].clone())
}

pub fn set(store: &Store, property: &str, function: &Value) {
    let identity = store.identity();
    if !lock(&ALL).contains_key(&identity) {
        // A job's first entries may come before its client has set the callback, so they count as new.
        let mut known = BTreeMap::new();
        let store = Arc::new(Store { job: store.job.clone(), ..*store });
        callback::watch_job(
            move || poll(&store, &mut known),
            move || drop(lock(&ALL).remove(&identity)),
        );
    }
    let mut all = lock(&ALL);
    all.entry(identity).or_insert([Value::EMPTY; 2])[position(property)] = function.clone();
}

fn poll(store: &Arc<Store>, known: &mut BTreeMap<String, u64>) -> Result<bool> {
    let functions = PROPERTIES.map(|property| get(store, property));
    if functions.iter().all(Value::is_empty) {
        return Ok(false);
    }
    let before = std::mem::replace(known, versions(store)?);
    let updated = known.keys().filter(|key| before.get(*key) != known.get(*key));
    let removed = before.keys().filter(|key| !known.contains_key(*key));
    for (which, key) in updated.map(|key| (0, key)).chain(removed.map(|key| (1, key))) {
        if !functions[which].is_empty() {
            let arguments = [store.clone().into(), key.as_str().into()];
            callback::defer(PROPERTIES[which], functions[which].clone(), arguments);
        }
    }
    Ok(true)
}
