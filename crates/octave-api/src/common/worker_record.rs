//! The `parallel.Worker` class: a read-only record of one worker.

use std::sync::Arc;

use parhive_config::machine;
use parhive_interp::object::{Class, Record};
use parhive_interp::role::{WorkerRole, role_and_threads};
use parhive_interp::value::Value;

pub const WORKER: Class = Class {
    name: "parallel.Worker",
    properties: &["Name", "Host", "Node", "ProcessId", "NumThreads"],
    aliases: &[("HostName", "Host")],
    ..Class::DEFAULT
};

pub fn worker_record(
    name: &str,
    host: &str,
    node: &str,
    process: Option<u32>,
    threads: Option<u32>,
) -> Arc<Record> {
    let [process, threads] = [process, threads].map(|it| it.map_or(Value::EMPTY, Value::from));
    Record::new(&WORKER, [name.into(), host.into(), node.into(), process, threads])
}

/// `getCurrentWorker`: empty on a client.
pub fn current_worker() -> Value {
    let Some((duty, threads)) = role_and_threads() else { return Value::EMPTY };
    let host = machine::host_name();
    let (name, node) = match duty {
        WorkerRole::Pool(index) => (format!("{host}-{index}"), host.clone()),
        WorkerRole::Job(setup, _) | WorkerRole::JobPool(setup, _) => {
            (setup.location.worker.clone(), setup.location.node.clone())
        }
    };
    worker_record(&name, &host, &node, Some(std::process::id()), Some(threads)).into()
}
