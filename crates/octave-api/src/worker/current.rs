//! `getCurrentTask`, `getCurrentJob` and their kin. Each is empty on a client.

use std::sync::Arc;

use parhive_core::Result;
use parhive_interp::object::{Class, Object, Record};
use parhive_interp::role::{WorkerRole, current_attempt, worker_role};
use parhive_interp::value::Value;

use crate::clusters::job_cluster::JobCluster;
use crate::common::worker_record::current_worker;
use crate::jobs::job::Job;
use crate::jobs::task::Task;
use crate::pools::local_job;

/// The task of a pool's worker.
pub const TASK: Class = Class {
    name: "parallel.Task",
    properties: &["ID", "Name", "State", "Worker", "Parent"],
    ..Class::DEFAULT
};

pub fn current_task() -> Result<Value> {
    if let Some(WorkerRole::Pool(index)) = worker_role() {
        let values = [
            index.into(),
            format!("Task{index}").into(),
            "running".into(),
            current_worker(),
            current_job()?,
        ];
        return Ok(Record::new(&TASK, values).into());
    }
    Ok(Task::current()?.map_or(Value::EMPTY, |task| Arc::new(task).into()))
}

fn job() -> Result<Option<Arc<Job>>> {
    match current_attempt() {
        Some((setup, attempt)) => Ok(Some(JobCluster::of_worker(&setup)?.job(attempt.job))),
        None => local_job::of_this_worker().as_ref().map(local_job::object).transpose(),
    }
}

pub fn current_job() -> Result<Value> {
    Ok(job()?.map_or(Value::EMPTY, Value::from))
}

pub fn current_cluster() -> Result<Value> {
    Ok(job()?.map_or(Value::EMPTY, |job| job.cluster.parent()))
}

/// `which` is the job's property.
pub fn current_store(which: &str) -> Result<Value> {
    job()?.map_or(Ok(Value::EMPTY), |job| job.get(which))
}
