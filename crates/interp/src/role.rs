//! Whether this process is a worker, and if so, for which pool or job.

use std::path::Path;
use std::sync::{Arc, Mutex};

use parhive_core::lock;
use parhive_core::model::{Attempt, JobId};
use parhive_protocol::Access;
use parhive_protocol::worker::JobSetup;
use parhive_store::files::as_path;

#[derive(Clone)]
pub enum WorkerRole {
    /// A worker of an interactive pool, with its number, which counts from 1.
    Pool(u32),
    /// A worker that runs a job's tasks.
    Job(Arc<JobSetup>, Attempt),
    /// A worker in the pool of a batch job.
    JobPool(Arc<JobSetup>, Attempt),
}

/// This process's role and number of threads, if it is a worker.
static ROLE: Mutex<Option<(WorkerRole, u32)>> = Mutex::new(None);

pub fn become_worker(role: WorkerRole, threads: u32) {
    *lock(&ROLE) = Some((role, threads));
}

pub fn begin_task(attempt: Attempt) {
    if let Some((WorkerRole::Job(_, current), _)) = &mut *lock(&ROLE) {
        *current = attempt;
    }
}

pub fn is_worker() -> bool {
    worker_role().is_some()
}

pub fn is_pool_worker() -> bool {
    matches!(*lock(&ROLE), Some((WorkerRole::Pool(_) | WorkerRole::JobPool(..), _)))
}

/// The id of this worker's task; 0 on a client.
pub fn task_number() -> u32 {
    match &*lock(&ROLE) {
        Some((WorkerRole::Pool(number), _)) => *number,
        Some((WorkerRole::Job(_, attempt) | WorkerRole::JobPool(_, attempt), _)) => attempt.task,
        None => 0,
    }
}

/// The job and attempt that this worker runs for, if any.
pub fn current_attempt() -> Option<(Arc<JobSetup>, Attempt)> {
    let (WorkerRole::Job(setup, attempt) | WorkerRole::JobPool(setup, attempt)) = worker_role()?
    else {
        return None;
    };
    Some((setup, attempt))
}

pub fn worker_role() -> Option<WorkerRole> {
    lock(&ROLE).clone().map(|(role, _)| role)
}

/// How to reach the job manager of this worker's job, if it has one.
pub fn manager_access() -> Option<Access> {
    current_attempt()?.0.origin.manager.clone()
}

/// The job that this worker runs for, if it is stored in `storage`.
pub fn own_job(storage: &Path) -> Option<JobId> {
    current_attempt()
        .filter(|(setup, _)| as_path(&setup.origin.storage) == storage)
        .map(|it| it.1.job)
}

/// This worker's role, and the number of threads that it may use.
pub fn role_and_threads() -> Option<(WorkerRole, u32)> {
    lock(&ROLE).clone()
}
