//! The cluster that a job belongs to, whichever kind it is.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parhive_config::profiles;
use parhive_core::model::{JobId, JobStatus, Needs, Site, State, TaskId};
use parhive_core::{Result, units};
use parhive_interp::object::{Class, Object, indented};
use parhive_interp::value::Value;
use parhive_jobs::Cluster;
use parhive_protocol::worker::JobSetup;
use parhive_report::tables;
use parhive_store::files::as_path;

use super::job_manager::JobManager;
use super::local::LocalCluster;
use super::scheduler::{Scheduler, own_site};
use crate::jobs::job::{Job, LOCAL_JOB, MANAGED_JOB};
use crate::jobs::task::{LOCAL_TASK, MANAGED_TASK, Task};

/// A display shows at most this many of an object's jobs or tasks.
pub const SHOWN: usize = 20;

#[derive(Hash, PartialEq)]
pub enum Place {
    Folder(PathBuf),
    /// Its certificate's fingerprint.
    Manager(Vec<u8>),
    /// The `host` is empty for this machine.
    Scheduler {
        host: String,
        storage: Vec<u8>,
    },
}

/// It stays the same when its parent's `JobStorageLocation` is changed.
#[derive(Clone)]
pub struct Home {
    pub parent: Arc<dyn Object>,
    pub cluster: Arc<Cluster>,
    pub place: Arc<Place>,
}

/// What the cluster's profile sets for each new job and pool.
pub fn needs_of_profile(cluster: &dyn Object) -> Result<Needs> {
    profiles::needs(&cluster.get("Profile")?.as_text("Profile")?)
}

impl Home {
    /// `None` if the value is not one cluster.
    pub fn of(cluster: &Value) -> Option<Result<Self>> {
        let local = cluster.object::<LocalCluster>().map(|it| it.home());
        let local = local.or_else(|| cluster.object::<Scheduler>().map(|it| it.home()));
        local.or_else(|| cluster.object::<JobManager>().map(JobManager::home))
    }

    pub fn require(cluster: &Value) -> Result<Self> {
        Self::of(cluster)
            .unwrap_or_else(|| cluster.wrong("The cluster", "one cluster, as from parcluster"))
    }

    /// The cluster of the job that this worker runs.
    pub fn of_worker(setup: &JobSetup) -> Result<&'static Self> {
        /// Cached, so that one connection serves all of the worker's tasks.
        static CLUSTER: OnceLock<Home> = OnceLock::new();
        if let Some(home) = CLUSTER.get() {
            return Ok(home);
        }
        let home = match (&setup.origin.manager, own_site()) {
            (_, Some((site, _))) => Scheduler::new(site).home()?,
            (Some(access), _) => JobManager::new(access.name.clone(), access.clone()).home()?,
            (None, _) => LocalCluster::stored_in(as_path(&setup.origin.storage).into()).home()?,
        };
        Ok(CLUSTER.get_or_init(|| home))
    }

    pub fn parent(&self) -> Value {
        Value::one(self.parent.clone())
    }

    /// For a scheduler: its parent's properties, with the storage that it had then.
    pub fn site(&self) -> Option<Site> {
        let Place::Scheduler { host, storage } = &*self.place else { return None };
        let site = self.parent().object::<Scheduler>()?.site();
        Some(Site { cluster_host: host.clone(), storage: storage.clone(), ..site })
    }

    /// The most workers that its user has allowed.
    pub fn chosen_workers(&self) -> Option<usize> {
        let local = self.parent().object::<LocalCluster>().and_then(|it| it.chosen_workers());
        local.or(self.site().map(|it| it.workers as usize).filter(|&limit| limit > 0))
    }

    pub fn job_class(&self) -> &'static Class {
        if matches!(*self.place, Place::Manager(_)) { &MANAGED_JOB } else { &LOCAL_JOB }
    }

    pub fn task_class(&self) -> &'static Class {
        if matches!(*self.place, Place::Manager(_)) { &MANAGED_TASK } else { &LOCAL_TASK }
    }

    pub fn job(&self, id: JobId) -> Arc<Job> {
        Arc::new(Job { home: self.clone(), id })
    }

    pub fn jobs(&self, ids: impl IntoIterator<Item = JobId>) -> Value {
        Value::column(self.job_class(), ids.into_iter().map(|id| self.job(id)))
    }

    pub fn tasks(&self, job: JobId, ids: impl IntoIterator<Item = TaskId>) -> Value {
        let job = self.job(job);
        Value::column(
            self.task_class(),
            ids.into_iter().map(|id| Arc::new(Task { job: job.clone(), id })),
        )
    }

    pub fn all_jobs(&self) -> Result<Value> {
        Ok(self.jobs(self.cluster.jobs()?.iter().map(|job| job.progress.id)))
    }

    pub fn describe_jobs(&self) -> Result<String> {
        let jobs = self.cluster.jobs()?;
        let count = |state: State| {
            let count =
                jobs.iter().filter(|job: &&JobStatus| job.progress.state() == state).count();
            (count > 0).then(|| format!(", {count} {}", state.name()))
        };
        let states =
            [State::Pending, State::Queued, State::Running, State::Finished, State::Failed];
        let counts: String = states.into_iter().filter_map(count).collect();
        let heading = format!("\n  {}{counts}", units::count(jobs.len(), "job"));
        Ok(match jobs.len() {
            0 => heading + "\n",
            1..=SHOWN => format!("{heading}:\n\n{}", indented(&tables::jobs(&jobs))),
            all => format!(
                "{heading}; the latest:\n\n{}",
                indented(&tables::latest_jobs(&jobs, all - SHOWN))
            ),
        })
    }
}
