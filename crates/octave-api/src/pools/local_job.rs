//! The job of a pool on this machine. Only the pool's client and workers know it, so opening a pool
//! writes nothing to the `JobStorageLocation`, which thousands of Octaves may share.

use std::sync::{Arc, Mutex, Weak};

use parhive_config::machine;
use parhive_core::model::{
    Blob, EntryAction, JobId, JobKind, JobProgress, JobSpec, JobStatus, State, TaskCounts,
    TaskProgress, TaskStatus,
};
use parhive_core::queue::no_such_job;
use parhive_core::{Error, ErrorId, Result, fail, lock};
use parhive_interp::interpreter::octave;
use parhive_interp::object::random_identity;
use parhive_jobs::Backend;
use parhive_pool::{Pool, PoolKind};
use parhive_protocol::Role;
use parhive_protocol::cluster::{Cancel, Reply, Request, Target, TaskQuery};
use parhive_protocol::worker::LocalPoolJob;
use parhive_store::files::{self, as_bytes, as_path};
use parhive_store::folder::entries;
use parhive_store::{Blobs, now};
use parhive_transport::Payload;

use crate::clusters::job_cluster::JobLocation;
use crate::clusters::local::LocalCluster;
use crate::jobs::job::Job;

/// Ids are random, and above those that stored jobs reach.
const FIRST_ID: JobId = 1_000_000_000;

/// Answers the requests about one pool's job.
#[derive(Clone)]
pub struct LocalJob {
    job: LocalPoolJob,
    /// `None` on the pool's workers.
    pool: Option<Weak<Pool>>,
}

static KNOWN: Mutex<Vec<LocalJob>> = Mutex::new(Vec::new());

pub fn describe(storage: &std::path::Path, workers: u32) -> LocalPoolJob {
    let id = FIRST_ID + random_identity() % FIRST_ID;
    let folder = as_bytes(storage.join(format!("Pool{id}")));
    LocalPoolJob { id, workers, created: now(), storage: as_bytes(storage), folder }
}

pub fn register(pool: &Arc<Pool>) {
    let mut known = lock(&KNOWN);
    known.retain(LocalJob::is_open);
    known.extend(
        pool.local_job.clone().map(|job| LocalJob { job, pool: Some(Arc::downgrade(pool)) }),
    );
}

/// Makes this worker one of the job's.
pub fn join(job: &LocalPoolJob) {
    *lock(&KNOWN) = vec![LocalJob { job: job.clone(), pool: None }];
}

pub fn of_this_worker() -> Option<LocalPoolJob> {
    lock(&KNOWN).iter().find(|it| it.pool.is_none()).map(|it| it.job.clone())
}

fn at(location: &JobLocation) -> Vec<LocalJob> {
    let JobLocation::Folder(storage) = location else { return Vec::new() };
    lock(&KNOWN).iter().filter(|it| as_path(&it.job.storage) == storage).cloned().collect()
}

pub fn find(location: &JobLocation, id: JobId) -> Option<LocalJob> {
    (id >= FIRST_ID).then(|| at(location).into_iter().find(|it| it.job.id == id)).flatten()
}

/// The open pools of this location. The background pool belongs to no cluster.
pub fn listed(location: &JobLocation) -> Vec<JobStatus> {
    let is_listed =
        |it: &LocalJob| it.is_open() && it.pool().is_none_or(|it| it.kind == PoolKind::Local);
    at(location).into_iter().filter(is_listed).map(|it| it.status()).collect()
}

pub fn object(job: &LocalPoolJob) -> Result<Arc<Job>> {
    Ok(LocalCluster::stored_in(as_path(&job.storage).into()).job_cluster()?.job(job.id))
}

impl LocalJob {
    fn pool(&self) -> Option<Arc<Pool>> {
        self.pool.as_ref()?.upgrade()
    }

    fn is_open(&self) -> bool {
        self.pool.is_none() || self.pool().is_some_and(|pool| pool.is_open())
    }

    fn status(&self) -> JobStatus {
        let LocalPoolJob { id, workers, created, .. } = self.job;
        let kind = JobKind::Pool.into();
        JobStatus {
            progress: JobProgress {
                id,
                owner: machine::user_name(),
                state: State::Running.into(),
                kind,
                created,
                submitted: created,
                started: created,
                ..JobProgress::default()
            },
            spec: JobSpec { name: "Interactive pool".into(), kind, ..JobSpec::default() },
            counts: TaskCounts { running: workers, ..TaskCounts::default() },
            ..JobStatus::default()
        }
    }

    fn tasks(&self, TaskQuery { first, last, .. }: TaskQuery) -> Vec<TaskStatus> {
        let created = self.job.created;
        let progress =
            TaskProgress { state: State::Running.into(), started: created, ..Default::default() };
        let task =
            |id| TaskStatus { id, created, progress: progress.clone(), ..TaskStatus::default() };
        (first.max(1)..=last.min(self.job.workers)).map(task).collect()
    }

    /// The folder is made at the first write.
    fn blobs(&self, is_writing: bool) -> Result<Blobs> {
        let folder = as_path(&self.job.folder);
        if !self.is_open() {
            return Err(no_such_job(self.job.id));
        } else if is_writing {
            files::create_private_folder(folder).map_err(|cause| files::failure(folder, cause))?;
        }
        Ok(Blobs { job: self.job.id, folder: folder.into() })
    }
}

impl Backend for LocalJob {
    fn ask(&mut self, request: Request) -> Result<Reply> {
        let mut reply = Reply::default();
        match request {
            _ if !self.is_open() => return Err(no_such_job(self.job.id)),
            Request::GetJob(_) => reply.jobs.push(self.status()),
            Request::TaskIds(_) => reply.task_ids = (1..=self.job.workers).collect(),
            Request::Tasks(query) => reply.tasks = self.tasks(query),
            Request::Output(_) | Request::Log(_) => {}
            Request::Entries(request) => {
                let blobs = self.blobs(request.action() == EntryAction::Put)?;
                reply.entries = entries::answer(&blobs, &request)?
            }
            // `delete(cluster.Jobs)` is how programs clear away old jobs.
            Request::Delete(Target { task: None, .. })
                if self.pool().is_some_and(|pool| pool.read(|it| it.is_busy()) == Some(true)) =>
            {
                let message = format!(
                    "job {} stands for the open pool, which has work, so it stays. To close the \
                     pool, use delete(gcp).",
                    self.job.id
                );
                octave()?.host.warn(Error::new(ErrorId::PoolUnavailable, message))
            }
            Request::Cancel(Cancel { target: Target { task: None, .. }, .. })
            | Request::Delete(Target { task: None, .. })
                if let Some(pool) = self.pool() =>
            {
                pool.close()
            }
            _ => fail!(
                ErrorId::ClusterUnsupported,
                "job {} stands for an open pool, and cannot be changed. Its client can delete it, \
                 which closes the pool.",
                self.job.id
            ),
        }
        Ok(reply)
    }

    fn put(&mut self, _: JobId, blob: &Blob, bytes: &[u8]) -> Result<()> {
        self.blobs(true)?.put(blob, bytes)
    }

    fn get(&mut self, _: JobId, blob: &Blob) -> Result<Payload> {
        self.blobs(false)?.open_verified(blob).map(Payload::Shared)
    }

    fn account(&mut self) -> Result<(Role, String)> {
        Ok((Role::Admin, machine::user_name()))
    }

    fn may_return(&self) -> bool {
        false
    }
}
