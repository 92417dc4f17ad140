//! `getCurrentTask`, `getCurrentJob` and `getCurrentCluster`. Each is empty on a client.

use std::sync::Arc;

use parhive_core::Result;
use parhive_interp::object::{Class, Record};
use parhive_interp::role::{WorkerRole, current_attempt, worker_role};
use parhive_interp::value::Value;

use crate::clusters::job_cluster::JobCluster;
use crate::clusters::local::LocalCluster;
use crate::common::worker_record::current_worker;
use crate::jobs::task::Task;

/// The task of a pool's worker.
pub const TASK: Class = Class {
    name: "parallel.Task",
    properties: &["ID", "Name", "State", "Worker"],
    ..Class::DEFAULT
};

pub fn current_task() -> Result<Value> {
    if let Some(WorkerRole::Pool(index)) = worker_role() {
        let values =
            [index.into(), format!("Task{index}").into(), "running".into(), current_worker()];
        return Ok(Record::new(&TASK, values).into());
    }
    Ok(Task::current()?.map_or(Value::EMPTY, |task| Arc::new(task).into()))
}

pub fn current_job() -> Result<Value> {
    let Some((setup, attempt)) = current_attempt() else { return Ok(Value::EMPTY) };
    Ok(JobCluster::of_worker(&setup)?.job(attempt.job).into())
}

pub fn current_cluster() -> Result<Value> {
    Ok(match worker_role() {
        Some(WorkerRole::Pool(_)) => LocalCluster::with_defaults().into(),
        Some(WorkerRole::Job(setup, _) | WorkerRole::JobPool(setup, _)) => {
            JobCluster::of_worker(&setup)?.parent()
        }
        None => Value::EMPTY,
    })
}
