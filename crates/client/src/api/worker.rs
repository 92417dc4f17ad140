//! What code on a worker can learn of where it runs.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use parhive_core::model::Attempt;
use parhive_core::{Result, fail};
use parhive_store::files::as_path;
use parhive_wire::Access;
use parhive_wire::message::worker::JobSetup;

use super::cluster::LocalCluster;
use super::home::Home;
use super::job_manager::JobManager;
use super::object::{Class, Record};
use super::task::Task;
use super::value::Value;
use crate::{lock, machine};

/// The task of a pool's worker.
pub const TASK: Class =
    Class { name: "parallel.Task", properties: &["ID", "Name", "State", "Worker"], ..Class::PLAIN };
pub const WORKER: Class = Class {
    name: "parallel.Worker",
    properties: &["Name", "Host", "Node", "ProcessId", "NumThreads"],
    aliases: &[("HostName", "Host")],
    ..Class::PLAIN
};

#[derive(Clone)]
pub enum Duty {
    /// With the worker's number, which counts from 1.
    Pool(u32),
    Job(Arc<JobSetup>, Attempt),
}

/// What this process does, if it is a worker, and with how many threads.
static WORKING: Mutex<Option<(Duty, u32)>> = Mutex::new(None);
/// Kept, with its connection, from one task to the next.
static HOME: OnceLock<Home> = OnceLock::new();

pub fn become_worker(duty: Duty, threads: u32) {
    *lock(&WORKING) = Some((duty, threads));
}

pub fn begin_task(attempt: Attempt) {
    if let Some((Duty::Job(_, current), _)) = &mut *lock(&WORKING) {
        *current = attempt;
    }
}

pub fn is_worker() -> bool {
    duty().is_some()
}

fn duty() -> Option<Duty> {
    lock(&WORKING).clone().map(|(duty, _)| duty)
}

pub fn manager_access() -> Option<Access> {
    let Duty::Job(setup, _) = duty()? else { return None };
    setup.origin.manager.clone()
}

fn home(setup: &JobSetup) -> Result<&'static Home> {
    if let Some(home) = HOME.get() {
        return Ok(home);
    }
    let home = match &setup.origin.manager {
        Some(access) => JobManager::new(access.name.clone(), access.clone()).home()?,
        None => LocalCluster::stored_in(as_path(&setup.origin.storage).into()).home()?,
    };
    Ok(HOME.get_or_init(|| home))
}

pub fn record(
    name: &str,
    host: &str,
    node: &str,
    process: Option<u32>,
    threads: Option<u32>,
) -> Arc<Record> {
    let [process, threads] = [process, threads].map(|it| it.map_or(Value::EMPTY, Value::from));
    Record::new(&WORKER, [name.into(), host.into(), node.into(), process, threads])
}

pub fn current_task() -> Result<Value> {
    Ok(match duty() {
        Some(Duty::Pool(index)) => {
            let values =
                [index.into(), format!("Task{index}").into(), "running".into(), current_worker()];
            Record::new(&TASK, values).into()
        }
        Some(Duty::Job(setup, Attempt { job, task, .. })) => {
            Arc::new(Task { job: home(&setup)?.job(job), id: task }).into()
        }
        None => Value::EMPTY,
    })
}

pub fn current_job() -> Result<Value> {
    let Some(Duty::Job(setup, attempt)) = duty() else { return Ok(Value::EMPTY) };
    Ok(home(&setup)?.job(attempt.job).into())
}

pub fn current_cluster() -> Result<Value> {
    Ok(match duty() {
        Some(Duty::Pool(_)) => LocalCluster::unnamed().into(),
        Some(Duty::Job(setup, _)) => home(&setup)?.parent(),
        None => Value::EMPTY,
    })
}

pub fn current_worker() -> Value {
    let Some((duty, threads)) = lock(&WORKING).clone() else { return Value::EMPTY };
    let host = machine::host_name();
    let (name, node) = match duty {
        Duty::Pool(index) => (format!("{host}-{index}"), host.clone()),
        Duty::Job(setup, _) => (setup.seat.worker.clone(), setup.seat.node.clone()),
    };
    record(&name, &host, &node, Some(std::process::id()), Some(threads)).into()
}

/// The copy of an attached folder, or the folder that holds the copy of an attached file.
pub fn attached_folder(name: Option<&Value>) -> Result<Value> {
    let Some(Duty::Job(setup, _)) = duty() else { return Ok(Value::EMPTY) };
    let copy = |original: &Path| {
        as_path(&setup.copies).join(original.strip_prefix("/").unwrap_or(original))
    };
    let mut attached = setup.launch.attached.iter().map(|item| as_path(item));
    let Some(name) = name else {
        let first = attached.next().and_then(Path::parent);
        return Ok(copy(first.unwrap_or(as_path(&setup.launch.folder))).as_path().into());
    };
    let wanted = name.as_path("The name")?;
    let Some(found) =
        attached.find(|item| item.ends_with(wanted.strip_prefix(".").unwrap_or(&wanted))).map(copy)
    else {
        fail!("job:notAttached", "{name} is not among this job's AttachedFiles. Add it there.");
    };
    Ok(found.parent().filter(|_| !found.is_dir()).unwrap_or(&found).into())
}
