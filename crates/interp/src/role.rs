//! Whether this process is a worker, and if so, for which pool or job.

use std::path::Path;
use std::sync::{Arc, Mutex};

use parhive_core::lock;
use parhive_core::model::{Attempt, JobId};
use parhive_protocol::Access;
use parhive_protocol::worker::JobSetup;
use parhive_store::files::as_path;

#[derive(Clone)]
pub enum Duty {
    /// With the worker's number, which counts from 1.
    Pool(u32),
    Job(Arc<JobSetup>, Attempt),
    /// In a pool that belongs to a job.
    Member(Arc<JobSetup>, Attempt),
}

/// What this process does, if it is a worker, and with how many threads.
static WORKING: Mutex<Option<(Duty, u32)>> = Mutex::new(None);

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

pub fn is_pool_worker() -> bool {
    matches!(*lock(&WORKING), Some((Duty::Pool(_) | Duty::Member(..), _)))
}

/// The ID of its task; 0 on a client.
pub fn task_number() -> u32 {
    match &*lock(&WORKING) {
        Some((Duty::Pool(number), _)) => *number,
        Some((Duty::Job(_, attempt) | Duty::Member(_, attempt), _)) => attempt.task,
        None => 0,
    }
}

pub fn job_duty() -> Option<(Arc<JobSetup>, Attempt)> {
    let (Duty::Job(setup, attempt) | Duty::Member(setup, attempt)) = duty()? else { return None };
    Some((setup, attempt))
}

pub fn duty() -> Option<Duty> {
    lock(&WORKING).clone().map(|(duty, _)| duty)
}

pub fn manager_access() -> Option<Access> {
    job_duty()?.0.origin.manager.clone()
}

/// The job that this process works for, if that is in this `storage`.
pub fn own_job(storage: &Path) -> Option<JobId> {
    job_duty().filter(|(setup, _)| as_path(&setup.origin.storage) == storage).map(|it| it.1.job)
}

/// With the number of threads that the worker may use.
pub fn duty_and_threads() -> Option<(Duty, u32)> {
    lock(&WORKING).clone()
}
