//! What code on a worker can learn of where it runs.

use super::object::{Class, Record};
use super::value::Value;
use crate::machine;
use crate::session::Session;

pub const TASK: Class =
    Class { name: "parallel.Task", parents: &[], properties: &["ID", "Name", "State", "Worker"] };
pub const WORKER: Class = Class {
    name: "parallel.Worker",
    parents: &[],
    properties: &["Name", "Host", "ProcessId", "NumThreads"],
};

pub fn current_task(session: &Session) -> Value {
    let Some(worker) = session.worker else { return Value::EMPTY };
    let name = format!("Task{}", worker.index);
    let id = f64::from(worker.index).into();
    Record::new(&TASK, [id, name.as_str().into(), "running".into(), current_worker(session)]).into()
}

pub fn current_worker(session: &Session) -> Value {
    let Some(worker) = session.worker else { return Value::EMPTY };
    let host = machine::host_name();
    let name = format!("{host}-{}", worker.index);
    let [process, threads] = [std::process::id(), worker.threads].map(|n| f64::from(n).into());
    Record::new(&WORKER, [name.as_str().into(), host.as_str().into(), process, threads]).into()
}
