//! The cluster that is this machine.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use parhive_core::{Error, Result, fail, units};

use super::object::{Class, Object};
use super::value::{Value, choose};
use crate::host::Host;
use crate::{folders, machine};

pub const PROFILES: [&str; 2] = ["local", "Processes"];

pub const LOCAL: Class = Class {
    name: "parallel.cluster.Local",
    parents: &["parallel.Cluster"],
    properties: &[
        "Profile",
        "Modified",
        "Type",
        "Host",
        "NumWorkers",
        "NumThreads",
        "JobStorageLocation",
        "HasSharedFilesystem",
        "OperatingSystem",
    ],
};

/// What the user has set.
#[derive(Default, PartialEq)]
struct Choices {
    workers: Option<usize>,
    threads: Option<usize>,
    storage: Option<PathBuf>,
}

pub struct LocalCluster {
    profile: &'static str,
    choices: Mutex<Choices>,
}

impl Default for LocalCluster {
    fn default() -> Self {
        Self { profile: PROFILES[0], choices: Mutex::default() }
    }
}

impl LocalCluster {
    pub fn for_profile(name: &str) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { profile: choose("profile", name, &PROFILES)?, ..Self::default() }))
    }

    fn choices(&self) -> MutexGuard<'_, Choices> {
        self.choices.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn threads(&self) -> usize {
        self.choices().threads.unwrap_or(1)
    }

    fn storage(&self) -> Result<PathBuf> {
        match &self.choices().storage {
            Some(folder) => Ok(folder.clone()),
            None => folders::local_storage(),
        }
    }

    /// The size of a pool that wants between `wanted.0` and `wanted.1` workers.
    pub fn pool_size(
        &self,
        wanted: Option<(usize, usize)>,
        preferred: Option<usize>,
        host: &dyn Host,
    ) -> Result<usize> {
        let (chosen, cores) = (self.choices().workers, machine::cores());
        let usual = chosen.or(preferred).unwrap_or_else(machine::default_workers);
        let size = wanted.map_or(usual, |(least, most)| usual.clamp(least, most));
        if let Some(limit) = chosen.filter(|&limit| size > limit) {
            fail!(
                "pool:tooLarge",
                "a pool of {size} workers is larger than this cluster's NumWorkers. Ask for 1 to \
                 {limit}, or raise NumWorkers first."
            );
        }
        if size > cores {
            let message = format!(
                "this pool has {size} workers, but this process may use only {cores} physical \
                 core{}. More workers than cores is seldom faster.",
                if cores == 1 { "" } else { "s" }
            );
            host.warn(Error::new("pool:oversubscribed", message));
        } else if size == 1 && cores > 1 && (wanted, chosen, preferred) == (None, None, None) {
            let message = format!(
                "this pool has one worker, since each gets 2 GB by default and this process may use \
                 {}. Call parpool({cores}) to use every core.",
                units::size(machine::memory())
            );
            host.warn(Error::new("pool:lowMemory", message));
        }
        Ok(size)
    }
}

impl Object for LocalCluster {
    fn class(&self) -> &'static Class {
        &LOCAL
    }

    fn get(&self, property: &str) -> Result<Value> {
        Ok(match property {
            "Profile" => self.profile.into(),
            "Modified" => (*self.choices() != Choices::default()).into(),
            "Type" => "Local".into(),
            "Host" => machine::host_name().as_str().into(),
            "NumWorkers" => self.choices().workers.unwrap_or_else(machine::default_workers).into(),
            "NumThreads" => self.threads().into(),
            "JobStorageLocation" => {
                let folder = self.storage()?;
                // Programs make folders below it. A read-only home must not keep a pool from opening.
                std::fs::create_dir_all(&folder).ok();
                folder.as_path().into()
            }
            "HasSharedFilesystem" => true.into(),
            _ => "unix".into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "NumWorkers" => self.choices().workers = Some(value.as_workers(property)?),
            "NumThreads" => self.choices().threads = Some(value.as_workers(property)?),
            "JobStorageLocation" => {
                self.choices().storage = Some(folders::create_storage(&value.as_path(property)?)?);
            }
            _ => return LOCAL.read_only(property),
        }
        Ok(())
    }
}
