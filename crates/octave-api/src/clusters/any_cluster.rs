//! A cluster object of any kind, and `parcluster`, which makes one from a profile.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parhive_config::profiles::{self, ProfileKind, Profiles};
use parhive_core::{Error, ErrorId, Result};
use parhive_interp::interpreter::octave;
use parhive_interp::object::Object;
use parhive_interp::value::Value;

use super::job_manager::JobManager;
use super::local::LocalCluster;
use super::scheduler::Scheduler;

/// A cluster object, by kind.
#[derive(Clone)]
pub enum AnyCluster {
    Local(Arc<LocalCluster>),
    Manager(Arc<JobManager>),
    Scheduler(Arc<Scheduler>),
}

impl AnyCluster {
    /// `None` unless the value is one cluster.
    pub fn of(cluster: &Value) -> Option<Self> {
        let known = cluster.object().map(Self::Local).or(cluster.object().map(Self::Manager));
        known.or(cluster.object().map(Self::Scheduler))
    }

    /// With no name, the default profile's cluster.
    pub fn of_profile(name: Option<&str>) -> Result<Self> {
        Ok(Self::of(&cluster_named(name)?).unwrap_or_else(Self::this_machine))
    }

    pub fn this_machine() -> Self {
        Self::Local(LocalCluster::with_defaults())
    }

    /// The cluster of a profile that a user names for a pool. 'Threads' gives this machine, and
    /// warns once.
    pub fn named(profile: &Value) -> Result<Self> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !profile.text().is_some_and(|it| it.trim().eq_ignore_ascii_case("Threads")) {
            return Self::of_profile(Some(&profile.as_text("The profile")?));
        } else if !HAS_WARNED.swap(true, Relaxed) {
            let message = "Octave runs code on one thread, so 'Threads' gives a pool of processes.";
            octave()?.host.warn(Error::new(ErrorId::PoolThreads, message));
        }
        Ok(Self::this_machine())
    }

    pub fn as_object(&self) -> Arc<dyn Object> {
        match self {
            Self::Local(cluster) => cluster.clone(),
            Self::Manager(manager) => manager.clone(),
            Self::Scheduler(scheduler) => scheduler.clone(),
        }
    }
}

pub fn parcluster(profile: &Value) -> Result<Value> {
    cluster_named(Some(&profile.as_text("The profile")?))
}

/// With no name, the default profile's cluster.
pub fn cluster_named(name: Option<&str>) -> Result<Value> {
    let profile = profiles::describe(name)?;
    Ok(match (&profile.kind, profile.site()) {
        (ProfileKind::Manager(_), _) => {
            JobManager::of_profile(&Profiles::of_user()?.manager(&profile.name)?).into()
        }
        (_, Some(site)) => Scheduler::new(site).into(),
        _ => LocalCluster::of_profile(profile)?.into(),
    })
}
