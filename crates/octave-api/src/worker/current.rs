//! `getCurrentTask`, `getCurrentJob` and `getCurrentCluster`. Each is empty on a client.

use std::sync::Arc;

use parhive_core::Result;
use parhive_interp::object::{Class, Record};
use parhive_interp::role::{Duty, duty, job_duty};
use parhive_interp::value::Value;

use crate::clusters::job_cluster::JobCluster;
use crate::clusters::local::LocalCluster;
use crate::common::worker_record::current_worker;
use crate::jobs::task::Task;

/// The task of a pool's worker.
pub const TASK: Class =
    Class { name: "parallel.Task", properties: &["ID", "Name", "State", "Worker"], ..Class::PLAIN };

pub fn current_task() -> Result<Value> {
    if let Some(Duty::Pool(index)) = duty() {
        let values =
            [index.into(), format!("Task{index}").into(), "running".into(), current_worker()];
        return Ok(Record::new(&TASK, values).into());
    }
    Ok(Task::current()?.map_or(Value::EMPTY, |task| Arc::new(task).into()))
}

pub fn current_job() -> Result<Value> {
    let Some((setup, attempt)) = job_duty() else { return Ok(Value::EMPTY) };
    Ok(JobCluster::of_worker(&setup)?.job(attempt.job).into())
}

pub fn current_cluster() -> Result<Value> {
    Ok(match duty() {
        Some(Duty::Pool(_)) => LocalCluster::with_defaults().into(),
        Some(Duty::Job(setup, _) | Duty::Member(setup, _)) => {
            JobCluster::of_worker(&setup)?.parent()
        }
        None => Value::EMPTY,
    })
}
