//! The `parallel.Worker` class: a read-only record of one worker.

use std::sync::Arc;

use parhive_config::machine;
use parhive_core::Result;
use parhive_interp::object::{Class, Object, Record, identity_of};
use parhive_interp::role::{WorkerRole, role_and_threads};
use parhive_interp::value::Value;

pub const WORKER: Class = Class {
    name: "parallel.Worker",
    properties: &["Name", "Host", "Node", "ProcessId", "NumThreads"],
    aliases: &[("HostName", "Host")],
    revive: Some(revive),
    ..Class::DEFAULT
};

pub struct Worker {
    pub name: String,
    pub host: String,
    pub node: String,
    pub process_id: Option<u32>,
    pub threads: Option<u32>,
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let text = |property| record.get(property).map(|it| it.text().unwrap_or_default());
    let number = |property| record.get(property).map(|it| it.number().map(|it| it as u32));
    Ok(Arc::new(Worker {
        name: text("Name")?,
        host: text("Host")?,
        node: text("Node")?,
        process_id: number("ProcessId")?,
        threads: number("NumThreads")?,
    }))
}

impl Object for Worker {
    fn class(&self) -> &'static Class {
        &WORKER
    }

    fn get(&self, property: &str) -> Result<Value> {
        Ok(match property {
            "Name" => self.name.as_str().into(),
            "Host" => self.host.as_str().into(),
            "Node" => self.node.as_str().into(),
            "ProcessId" => self.process_id.map_or(Value::EMPTY, Value::from),
            _ => self.threads.map_or(Value::EMPTY, Value::from),
        })
    }

    fn identity(&self) -> u64 {
        identity_of((&self.host, self.process_id, self.process_id.is_none().then_some(&self.name)))
    }
}

/// The name of a local pool's worker, whose `number` counts from 1.
pub fn local_name(number: u32) -> String {
    format!("{}-{number}", machine::host_name())
}

/// `getCurrentWorker`: empty on a client.
pub fn current_worker() -> Value {
    let Some((role, threads)) = role_and_threads() else { return Value::EMPTY };
    let host = machine::host_name();
    let (name, node) = match role {
        WorkerRole::Pool(number) => (local_name(number), host.clone()),
        WorkerRole::Job(setup, _) | WorkerRole::JobPool(setup, _) => {
            (setup.location.worker.clone(), setup.location.node.clone())
        }
    };
    let (process_id, threads) = (Some(std::process::id()), Some(threads));
    Arc::new(Worker { name, host, node, process_id, threads }).into()
}
