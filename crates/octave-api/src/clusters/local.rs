//! The cluster that is this machine.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use parhive_config::profiles::{self, Description, Kind};
use parhive_config::{folders, machine};
use parhive_core::{Error, ErrorId, Result, fail, lock, units};
use parhive_interp::host::Host;
use parhive_interp::interpreter::octave;
use parhive_interp::object::{Class, Object, Record, downcast, list_properties, named};
use parhive_interp::value::Value;
use parhive_jobs::Cluster;

use super::job_cluster::{Home, Place};
use crate::common::user_data::UserData;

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
        "Jobs",
        "UserData",
    ],
    aliases: &[
        ("Configuration", "Profile"),
        ("ClusterSize", "NumWorkers"),
        ("DataLocation", "JobStorageLocation"),
        ("ClusterOsType", "OperatingSystem"),
        ("ClusterMatlabRoot", "ClusterMatlabRoot"),
    ],
    describe: Some(describe),
    revive: Some(revive),
    ..Class::PLAIN
};
/// The properties that describe the cluster itself.
const OWN: &[&str] = LOCAL.properties.split_at(LOCAL.properties.len() - 2).0;

/// What the user has set.
#[derive(Clone, Default, PartialEq)]
struct Choices {
    profile: String,
    workers: Option<usize>,
    threads: Option<usize>,
    storage: Option<PathBuf>,
}

pub struct LocalCluster {
    this: Weak<Self>,
    choices: Mutex<Choices>,
    /// As its profile has them.
    saved: Mutex<Choices>,
    /// Holds what has been read of the storage.
    jobs: Mutex<Option<Arc<Cluster>>>,
    user_data: UserData,
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let one = |it: &Arc<LocalCluster>| {
        Ok(list_properties(&LOCAL, it.snapshot()?) + &it.home()?.describe_jobs()?)
    };
    downcast(objects).iter().map(one).collect()
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let cluster = LocalCluster::unnamed();
    *cluster.choices() = Choices {
        profile: record.get("Profile")?.as_text("Profile")?,
        workers: Some(record.get("NumWorkers")?.as_workers("NumWorkers")?),
        threads: Some(record.get("NumThreads")?.as_workers("NumThreads")?),
        storage: Some(record.get("JobStorageLocation")?.as_path("JobStorageLocation")?),
    };
    Ok(cluster)
}

impl LocalCluster {
    fn new(choices: Choices) -> Arc<Self> {
        let (saved, choices, (jobs, user_data)) =
            (choices.clone().into(), choices.into(), Default::default());
        Arc::new_cyclic(|this| Self { this: this.clone(), choices, saved, jobs, user_data })
    }

    /// It follows no file.
    pub fn unnamed() -> Arc<Self> {
        Self::new(Choices { profile: profiles::LOCAL[0].into(), ..Choices::default() })
    }

    pub fn of_profile(Description { name, kind, needs }: Description) -> Result<Arc<Self>> {
        let Kind::Local { workers, storage } = kind else { return Ok(Self::unnamed()) };
        let storage = storage.as_deref().map(folders::storage_named).transpose()?;
        let threads = (needs.threads > 0).then_some(needs.threads as usize);
        Ok(Self::new(Choices { profile: name, workers, threads, storage }))
    }

    pub fn description(&self) -> Description {
        let Choices { profile, workers, threads, storage } = self.choices().clone();
        let mut description = Description::bare(&profile, Kind::Local { workers, storage });
        description.needs.threads = threads.unwrap_or(0) as u32;
        description
    }

    pub fn adopt_profile(&self, name: &str) {
        self.choices().profile = name.into();
        *lock(&self.saved) = self.choices().clone();
    }

    pub fn stored_in(storage: PathBuf) -> Arc<Self> {
        let cluster = Self::unnamed();
        cluster.choices().storage = Some(storage);
        cluster
    }

    pub fn home(&self) -> Result<Home> {
        let (storage, octave) = (self.storage()?, octave()?);
        let open =
            || Cluster::folders(storage.clone(), octave.installation.clone(), octave.host).into();
        let cluster = lock(&self.jobs).get_or_insert_with(open).clone();
        let parent = self.this.upgrade().unwrap_or_else(Self::unnamed);
        Ok(Home { parent, cluster, place: Place::Folder(storage).into() })
    }

    fn choices(&self) -> MutexGuard<'_, Choices> {
        lock(&self.choices)
    }

    pub fn chosen_workers(&self) -> Option<usize> {
        self.choices().workers
    }

    fn storage(&self) -> Result<PathBuf> {
        match &self.choices().storage {
            Some(folder) => Ok(folder.clone()),
            None => folders::local_storage(),
        }
    }

    /// The size of a pool that wants between `wanted.0` and `wanted.1` workers, and has room for `cap`.
    pub fn pool_size(
        &self,
        wanted: Option<(usize, usize)>,
        preferred: Option<usize>,
        cap: usize,
        host: &dyn Host,
    ) -> Result<usize> {
        let (chosen, cores) = (self.choices().workers, machine::cores());
        let usual = chosen.or(preferred).unwrap_or_else(machine::default_workers);
        let size = wanted.map_or(usual, |(least, most)| usual.clamp(least, most)).min(cap);
        if let Some(limit) = chosen.filter(|&limit| size > limit) {
            fail!(
                ErrorId::PoolTooLarge,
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
            host.warn(Error::new(ErrorId::PoolOversubscribed, message));
        } else if usual == 1 && cores > 1 && (wanted, chosen, preferred) == (None, None, None) {
            let message = format!(
                "this pool has one worker, since each gets 2 GB by default and this process may use \
                 {}. Call parpool({cores}) to use every core.",
                units::size(machine::memory())
            );
            host.warn(Error::new(ErrorId::PoolLowMemory, message));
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
            "Profile" => self.choices().profile.as_str().into(),
            "Modified" => (*self.choices() != *lock(&self.saved)).into(),
            "Type" => "Local".into(),
            "Host" => machine::host_name().as_str().into(),
            "NumWorkers" => self.choices().workers.unwrap_or_else(machine::default_workers).into(),
            "NumThreads" => self.choices().threads.unwrap_or(1).into(),
            "JobStorageLocation" => {
                let folder = self.storage()?;
                // Programs make folders below it. A read-only home must not keep a pool from opening.
                parhive_store::files::create_private_folder(&folder).ok();
                folder.as_path().into()
            }
            "Jobs" => self.home()?.all_jobs()?,
            "UserData" => self.user_data.get(),
            "HasSharedFilesystem" => true.into(),
            "ClusterMatlabRoot" => "".into(),
            _ => "unix".into(),
        })
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        named(self, OWN)
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "NumWorkers" => self.choices().workers = Some(value.as_workers(property)?),
            "NumThreads" => self.choices().threads = Some(value.as_workers(property)?),
            "JobStorageLocation" => {
                self.choices().storage = Some(folders::create_storage(&value.as_path(property)?)?);
                *lock(&self.jobs) = None;
            }
            "UserData" => self.user_data.set(value),
            "ClusterMatlabRoot" => {
                let message = "ClusterMatlabRoot has no effect: local workers run this Octave.";
                parhive_interp::interpreter::octave()?
                    .host
                    .warn(Error::new(ErrorId::ClusterUnsupported, message));
            }
            _ => return LOCAL.read_only(property),
        }
        Ok(())
    }
}
