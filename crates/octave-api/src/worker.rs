//! What code on a worker can learn of where it runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use parhive_config::machine;
use parhive_core::model::{Attempt, Site};
use parhive_core::{ErrorId, Result, fail, lock};
use parhive_interp::object::{Class, Record};
use parhive_interp::role::{Duty, duty, duty_and_threads, job_duty};
use parhive_interp::value::Value;
use parhive_pool::{PoolKind, PoolOptions};
use parhive_protocol::node::Start;
use parhive_protocol::worker::{Enlistment, JobSetup};
use parhive_store::files::as_path;
use parhive_store::folder::JobFolder;

use crate::Session;
use crate::cluster::LocalCluster;
use crate::job_cluster::Home;
use crate::job_manager::JobManager;
use crate::pool::Venue;
use crate::scheduler::Scheduler;
use crate::task::Task;

/// The task of a pool's worker.
pub const TASK: Class =
    Class { name: "parallel.Task", properties: &["ID", "Name", "State", "Worker"], ..Class::PLAIN };
pub const WORKER: Class = Class {
    name: "parallel.Worker",
    properties: &["Name", "Host", "Node", "ProcessId", "NumThreads"],
    aliases: &[("HostName", "Host")],
    ..Class::PLAIN
};

/// Kept, with its connection, from one task to the next.
static HOME: OnceLock<Home> = OnceLock::new();

/// Opens the pool of a batch job, if this is the lead task of one.
pub fn open_pool_of_job() -> Result<()> {
    let Some((Duty::Job(setup, attempt), threads)) = duty_and_threads() else { return Ok(()) };
    if setup.launch.pool_size == 0 {
        return Ok(());
    }
    // It may have got fewer workers than it could use.
    let workers @ 1.. = home(&setup)?.job(attempt.job).status()?.counts.total().saturating_sub(1)
    else {
        return Ok(());
    };
    let manager = setup.origin.manager.clone();
    let kind = if manager.is_some() { PoolKind::Cluster } else { PoolKind::Local };
    let job = Some(Enlistment { job: (*setup).clone(), attempt, copies: Vec::new() });
    let start = Start { workers, threads, manager, job, ..Start::default() };
    let venue = Venue::of(&home(&setup)?.parent()).unwrap_or_else(Venue::this_machine);
    let pool = venue.start(kind, start, PoolOptions::new(f64::INFINITY))?;
    Session::with(|session| Ok(session.pool.replace(pool))).map(drop)
}

/// The scheduler that runs this worker's job, and that job's storage.
pub fn own_site() -> Option<(Site, PathBuf)> {
    static SITE: OnceLock<Option<Site>> = OnceLock::new();
    let (setup, attempt) = job_duty().filter(|(setup, _)| !setup.origin.storage.is_empty())?;
    let read = || {
        let mut job = JobFolder::at(as_path(&setup.origin.storage), attempt.job);
        job.read_changes().ok()?;
        Some(job.dispatch()?.site.clone())
    };
    Some((SITE.get_or_init(read).clone()?, as_path(&setup.origin.storage).into()))
}

fn home(setup: &JobSetup) -> Result<&'static Home> {
    if let Some(home) = HOME.get() {
        return Ok(home);
    }
    let home = match (&setup.origin.manager, own_site()) {
        (_, Some((site, _))) => Scheduler::new(site).home()?,
        (Some(access), _) => JobManager::new(access.name.clone(), access.clone()).home()?,
        (None, _) => LocalCluster::stored_in(as_path(&setup.origin.storage).into()).home()?,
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
        Some(
            Duty::Job(setup, Attempt { job, task, .. })
            | Duty::Member(setup, Attempt { job, task, .. }),
        ) => Arc::new(Task { job: home(&setup)?.job(job), id: task }).into(),
        None => Value::EMPTY,
    })
}

pub fn current_job() -> Result<Value> {
    let Some((setup, attempt)) = job_duty() else { return Ok(Value::EMPTY) };
    Ok(home(&setup)?.job(attempt.job).into())
}

pub fn current_cluster() -> Result<Value> {
    Ok(match duty() {
        Some(Duty::Pool(_)) => LocalCluster::unnamed().into(),
        Some(Duty::Job(setup, _) | Duty::Member(setup, _)) => home(&setup)?.parent(),
        None => Value::EMPTY,
    })
}

pub fn current_worker() -> Value {
    let Some((duty, threads)) = duty_and_threads() else { return Value::EMPTY };
    let host = machine::host_name();
    let (name, node) = match duty {
        Duty::Pool(index) => (format!("{host}-{index}"), host.clone()),
        Duty::Job(setup, _) | Duty::Member(setup, _) => {
            (setup.seat.worker.clone(), setup.seat.node.clone())
        }
    };
    record(&name, &host, &node, Some(std::process::id()), Some(threads)).into()
}

#[derive(Clone)]
struct Attached {
    /// As the client names them.
    originals: Vec<Vec<u8>>,
    copies: Vec<u8>,
    /// Where tasks start.
    folder: Vec<u8>,
}

static ATTACHED: Mutex<Option<Attached>> = Mutex::new(None);

pub fn note_attached(originals: &[Vec<u8>], copies: &[u8], folder: &[u8]) {
    let mut noted = lock(&ATTACHED);
    // A batch job's workers have the job's files, unless its pool has some of its own.
    if noted.is_none() || !originals.is_empty() {
        *noted = Some(Attached {
            originals: originals.into(),
            copies: copies.into(),
            folder: folder.into(),
        });
    }
}

/// The copy of an attached folder, or the folder that holds the copy of an attached file.
pub fn attached_folder(name: Option<&Value>) -> Result<Value> {
    let Some(Attached { originals, copies, folder }) = lock(&ATTACHED).clone() else {
        return Ok(Value::EMPTY);
    };
    let copy =
        |original: &Path| as_path(&copies).join(original.strip_prefix("/").unwrap_or(original));
    let mut attached = originals.iter().map(|item| as_path(item));
    let Some(name) = name else {
        let first = attached.next().and_then(Path::parent);
        return Ok(copy(first.unwrap_or(as_path(&folder))).as_path().into());
    };
    let wanted = name.as_path("The name")?;
    let Some(found) =
        attached.find(|item| item.ends_with(wanted.strip_prefix(".").unwrap_or(&wanted))).map(copy)
    else {
        fail!(ErrorId::JobNotAttached, "{name} is not among the AttachedFiles. Add it there.");
    };
    Ok(found.parent().filter(|_| !found.is_dir()).unwrap_or(&found).into())
}
