//! The pool classes, and the functions that report on a pool.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parhive_core::Result;
use parhive_interp::object::{Class, Object, list_properties, property_values};
use parhive_interp::value::Value;
use parhive_pool::{Pool, PoolKind};

use crate::common::handle::Handle;
use crate::futures::future::queue_of;

const PROPERTIES: &[&str] = &[
    "Connected",
    "NumWorkers",
    "NumThreads",
    "Busy",
    "Cluster",
    "AttachedFiles",
    "AutoAddClientPath",
    "EnvironmentVariables",
    "IdleTimeout",
    "SpmdEnabled",
    "FevalQueue",
];
/// The properties in a snapshot: all but `FevalQueue`.
const SNAPSHOT_PROPERTIES: &[&str] = PROPERTIES.split_at(PROPERTIES.len() - 1).0;

/// The class of the empty array that stands for no pool.
pub const POOL: Class = Class {
    name: "parallel.Pool",
    properties: PROPERTIES,
    describe: Some(|all| {
        all.iter().map(|it| Ok(list_properties(it.class(), it.snapshot()?))).collect()
    }),
    ..Class::DEFAULT
};
pub const PROCESS_POOL: Class =
    Class { name: "parallel.ProcessPool", parents: &[POOL.name], ..POOL };
pub const CLUSTER_POOL: Class = Class { name: "parallel.ClusterPool", ..PROCESS_POOL };
pub const BACKGROUND_POOL: Class = Class { name: "parallel.BackgroundPool", ..PROCESS_POOL };

pub fn no_pool() -> Value {
    Value::Objects(&POOL, Arc::default())
}

pub fn require_open_pool(value: &Value) -> Result<Arc<Pool>> {
    let Some(pool) = Handle::<Pool>::target(value) else {
        return value.invalid("The first argument", "one pool");
    };
    pool.with(|_| Ok(())).map(|()| pool)
}

fn paths(paths: &[PathBuf]) -> Value {
    Value::Cell(paths.iter().map(|path| path.as_path().into()).collect())
}

pub fn auto_attached_files(pool: &Value) -> Result<Value> {
    Ok(Value::Column(paths(&require_open_pool(pool)?.auto_attached_files()).into()))
}

/// A row for each worker: the bytes sent to it, and the bytes received from it.
pub fn traffic(pool: &Value) -> Result<Value> {
    let row = |it: &parhive_pool::Traffic| {
        Value::Cell(it.iter().map(|it| (it.load(Relaxed) as f64).into()).collect())
    };
    require_open_pool(pool)?
        .with(|dispatcher| Ok(Value::Rows(dispatcher.traffic().map(row).collect())))
}

impl Object for Handle<Pool> {
    fn identity(&self) -> u64 {
        self.address()
    }

    fn class(&self) -> &'static Class {
        match self.kind {
            PoolKind::Local => &PROCESS_POOL,
            PoolKind::Background => &BACKGROUND_POOL,
            PoolKind::Cluster => &CLUSTER_POOL,
        }
    }

    fn get(&self, property: &str) -> Result<Value> {
        let options = self.options();
        Ok(match property {
            "Connected" => self.is_open().into(),
            "NumWorkers" => self.size().into(),
            "NumThreads" => self.threads.into(),
            "Busy" => self.read(|dispatcher| dispatcher.is_busy()).unwrap_or_default().into(),
            "Cluster" => Value::one(self.cluster.clone()),
            "AttachedFiles" => paths(&options.attached_files),
            "AutoAddClientPath" => options.follows_client_path.into(),
            "EnvironmentVariables" => Value::texts(&options.environment_variables),
            "IdleTimeout" => options.idle_minutes.into(),
            "FevalQueue" => queue_of(&self.0),
            _ => options.spmd_enabled.into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "IdleTimeout" => self.set_idle_timeout(value.as_minutes(property)?),
            _ => self.class().read_only(property),
        }
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.is_open())
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        property_values(self, SNAPSHOT_PROPERTIES)
    }

    fn delete(&self) -> Result<()> {
        self.close();
        Ok(())
    }
}
