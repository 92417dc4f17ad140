//! The clusters that are batch schedulers, and the one that is this process's own allocation.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use parhive_config::profiles::Description;
use parhive_config::toml_file::{Document, FileKind};
use parhive_config::{folders, machine, site};
use parhive_core::model::{SchedulerKind, Site};
use parhive_core::{Error, ErrorId, Result, fail, lock};
use parhive_interp::interpreter::octave;
use parhive_interp::object::{Class, Object, Record, downcast, list_properties, named};
use parhive_interp::role::job_duty;
use parhive_interp::value::{MAX_WORKERS, Value, pairs, wrong_arguments};
use parhive_jobs::Cluster;
use parhive_schedulers::allocation::Grant;
use parhive_store::files::{as_bytes, as_path};
use parhive_store::folder::JobFolder;

use super::job_cluster::{Home, Place};
use crate::common::user_data::UserData;

const fn class(name: &'static str, kind: SchedulerKind) -> Class {
    Class {
        name,
        parents: &["parallel.Cluster"],
        properties: site::properties(kind),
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
    }
}

/// In the order of the kinds' numbers.
pub static CLASSES: [Class; 7] = [
    class("parallel.cluster.Slurm", SchedulerKind::Slurm),
    class("parallel.cluster.LSF", SchedulerKind::Lsf),
    class("parallel.cluster.PBSPro", SchedulerKind::PbsPro),
    class("parallel.cluster.Torque", SchedulerKind::Torque),
    class("parallel.cluster.GridEngine", SchedulerKind::GridEngine),
    class("parallel.cluster.Generic", SchedulerKind::Generic),
    class("parallel.cluster.Allocation", SchedulerKind::Allocation),
];

/// Each login may cost its user a password, so all the objects for one storage share it.
static LOGINS: Mutex<BTreeMap<Vec<u8>, Arc<Cluster>>> = Mutex::new(BTreeMap::new());

pub struct Scheduler {
    this: Weak<Self>,
    site: Mutex<Site>,
    /// As its profile has it.
    saved: Mutex<Site>,
    /// Holds what has been read of the storage.
    jobs: Mutex<Option<(Arc<Place>, Arc<Cluster>)>>,
    user_data: UserData,
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let one = |it: &Arc<Scheduler>| {
        let shown =
            ["Profile", "Modified", "Host", "NumWorkers", "NumThreads", "JobStorageLocation"];
        let (mut rows, site) = (named(&**it, &shown)?, it.site());
        for (name, value) in site::chosen(&site).into_iter().filter(|it| !shown.contains(&it.0)) {
            match value {
                Value::Struct(fields) => rows
                    .extend(fields.into_iter().map(|(field, it)| (format!("{name}.{field}"), it))),
                value => rows.push((name.into(), value)),
            }
        }
        // A display must not ask for a password.
        let is_open = site.cluster_host.is_empty() || lock(&it.jobs).is_some();
        let has_jobs = is_open && site.kind() != SchedulerKind::Allocation;
        let jobs = has_jobs.then(|| it.home()?.describe_jobs()).transpose()?;
        Ok(list_properties(it.class(), rows) + &jobs.unwrap_or_default())
    };
    downcast(objects).iter().map(one).collect()
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let text = |name| record.get(name)?.as_text(name);
    let document = Document::parse("a saved cluster".into(), text("Settings")?, FileKind::Profile)?;
    let Some(mut site) = Description::read(&text("Profile")?, &document)?.site() else {
        return wrong_arguments("load");
    };
    if let Value::Text(storage) = record.get("JobStorageLocation")? {
        site.storage = storage;
    }
    if let Value::Text(extras) = record.get("Extras")? {
        let document = Document::parse(
            String::new(),
            String::from_utf8_lossy(&extras).into(),
            FileKind::Profile,
        )?;
        document.each(|key, value| site::set(&mut site, key, value))?;
    }
    Ok(Scheduler::new(site))
}

/// Its storage, unless only ssh leads there. A worker is on its own cluster already.
fn folder_here(site: &Site) -> Result<Option<PathBuf>> {
    match own_site().filter(|(own, _)| own.cluster_host == site.cluster_host) {
        Some((own, folder)) if (own.kind, &own.storage) == (site.kind, &site.storage) => {
            Ok(Some(folder))
        }
        None if !site.cluster_host.is_empty() => Ok(None),
        _ => site::storage(site).map(Some),
    }
}

/// `parallel.cluster.Slurm(properties...)` and its kin.
pub fn create(kind: SchedulerKind, properties: &[Value]) -> Result<Value> {
    let (cluster, mut given) = (Scheduler::new(site::of_kind(kind)), pairs(properties)?);
    // It decides on which machine a folder's name counts.
    given.sort_by_key(|(name, _)| !name.eq_ignore_ascii_case("ClusterHost"));
    for (name, value) in given {
        cluster.set(cluster.class().property(&name)?, value)?;
    }
    Ok(cluster.into())
}

impl Scheduler {
    pub fn new(site: Site) -> Arc<Self> {
        let (saved, site, (jobs, user_data)) =
            (site.clone().into(), site.into(), Default::default());
        Arc::new_cyclic(|this| Self { this: this.clone(), site, saved, jobs, user_data })
    }

    pub fn site(&self) -> Site {
        lock(&self.site).clone()
    }

    pub fn adopt_profile(&self, name: &str) {
        lock(&self.site).profile = name.into();
        *lock(&self.saved) = self.site();
    }

    pub fn home(&self) -> Result<Home> {
        let (site, octave) = (self.site(), octave()?);
        if site.kind() == SchedulerKind::Allocation {
            fail!(
                ErrorId::ClusterUnsupported,
                "an allocation holds pools, and no jobs. Use parpool('allocation'), or submit jobs \
                 to the scheduler's own profile."
            );
        }
        let here = folder_here(&site)?;
        let storage = here
            .as_ref()
            .filter(|_| site.cluster_host.is_empty())
            .map_or(site.storage.clone(), as_bytes);
        let place = Place::Scheduler { host: site.cluster_host.clone(), storage };
        let (installation, host) = (octave.installation.clone(), octave.host);
        // A login depends on more properties than the place, so it is looked up each time.
        let known = lock(&self.jobs).take().filter(|(its, _)| **its == place && here.is_some());
        let (place, cluster) = match known {
            Some(known) => known,
            None if let Some(folder) = here => {
                (place.into(), Cluster::folders(folder, installation, host).into())
            }
            None => {
                let Site { cluster_host, remote_parhive, storage, kind, .. } = &site;
                let key =
                    [format!("{cluster_host}\0{remote_parhive}\0{kind}\0").as_bytes(), storage]
                        .concat();
                let fresh = Cluster::scheduler(&site, installation, host)?.into();
                (place.into(), lock(&LOGINS).entry(key).or_insert(fresh).clone())
            }
        };
        *lock(&self.jobs) = Some((place.clone(), cluster.clone()));
        Ok(Home { parent: self.this.upgrade().unwrap_or_else(|| Self::new(site)), cluster, place })
    }

    /// How many workers its allocation has room for, or else its `NumWorkers` if that is set.
    fn limit(&self, threads: u32, per_node: u32) -> Result<Option<usize>> {
        let site = self.site();
        let own = (site.workers > 0).then_some(site.workers as usize);
        if site.kind() != SchedulerKind::Allocation {
            return Ok(own);
        }
        let Some(grant) = Grant::of_this_process() else {
            fail!(
                ErrorId::ClusterNoAllocation,
                "this Octave is not inside a scheduler's job, so it has no allocation. Start it from \
                 a job script, salloc or qsub -I; or use parpool('local')."
            );
        };
        Ok(Some(own.unwrap_or(usize::MAX).min(grant.room(threads, per_node).sum::<u32>() as usize)))
    }

    /// A scheduler is asked for one size: the most that is `wanted` and allowed.
    pub fn size(
        &self,
        wanted: Option<(usize, usize)>,
        threads: u32,
        per_node: u32,
    ) -> Result<usize> {
        let (site, limit) = (self.site(), self.limit(threads, per_node)?);
        let usual = match site.kind() {
            SchedulerKind::Allocation => MAX_WORKERS,
            _ => site::USUAL_WORKERS as usize,
        };
        let (least, most) = wanted.unwrap_or((1, usual));
        match limit {
            Some(limit) if limit < least => fail!(
                ErrorId::PoolTooLarge,
                "{least} workers are needed at once, and this cluster's NumWorkers is {limit}. Ask \
                 for fewer{}.",
                if site.workers > 0 { ", or raise NumWorkers first" } else { "" }
            ),
            Some(limit) => Ok(most.min(limit)),
            None if most >= MAX_WORKERS => Ok(usual.max(least)),
            None => Ok(most),
        }
    }

    fn set_storage(&self, site: &mut Site, value: &Value) -> Result<()> {
        site::set(site, "JobStorageLocation", value)?;
        // A name that begins with ~ may yet be meant for a ClusterHost.
        if site.cluster_host.is_empty() && !as_path(&site.storage).starts_with("~") {
            site::storage(site)?;
            site.storage = as_bytes(folders::absolute(as_path(&site.storage))?);
        }
        Ok(())
    }
}

impl Object for Scheduler {
    fn class(&self) -> &'static Class {
        &CLASSES[lock(&self.site).kind() as usize]
    }

    fn get(&self, property: &str) -> Result<Value> {
        let site = self.site();
        let is_here = site.cluster_host.is_empty();
        Ok(match property {
            "Profile" => site.profile.into(),
            "Modified" => (site != *lock(&self.saved)).into(),
            "Type" => site.kind().name().into(),
            "Host" => if is_here { machine::host_name() } else { site.cluster_host }.into(),
            "HasSharedFilesystem" => is_here.into(),
            "OperatingSystem" => "unix".into(),
            "Jobs" if site.kind() == SchedulerKind::Allocation => Value::EMPTY,
            "Jobs" => self.home()?.all_jobs()?,
            "UserData" => self.user_data.get(),
            "NumWorkers" if let Ok(Some(limit)) = self.limit(site.threads, 0) => limit.into(),
            "JobStorageLocation" if let Some(folder) = folder_here(&site)? => {
                // Programs make folders below it.
                parhive_store::files::create_private_folder(&folder).ok();
                folder.as_path().into()
            }
            _ => site::get(&site, property),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        let mut site = self.site();
        match property {
            "UserData" => self.user_data.set(value),
            "JobStorageLocation" => self.set_storage(&mut site, value)?,
            "ClusterMatlabRoot" => {
                let message = "ClusterMatlabRoot has no effect. To name the nodes' Octave, set OctaveExecutable.";
                octave()?.host.warn(Error::new(ErrorId::ClusterUnsupported, message));
            }
            // Old programs state these two.
            "HasSharedFilesystem" | "OperatingSystem" if self.get(property)?.equals(value) => {}
            "HasSharedFilesystem" => fail!(
                ErrorId::ClusterUnsupported,
                "HasSharedFilesystem follows from ClusterHost. To work with no shared folder, set \
                 that to a login node that ssh can reach."
            ),
            _ if site::settings(site.kind()).contains(&property) => {
                site::set(&mut site, property, value)?
            }
            _ => return self.class().read_only(property),
        }
        *lock(&self.site) = site;
        Ok(())
    }

    /// Deeper values do not travel, so its settings go as the text of a profile.
    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        let mut site = self.site();
        let extras = [(
            "AdditionalProperties",
            parhive_config::toml_file::spell(&site::get(&site, "AdditionalProperties")),
        )];
        let extras =
            parhive_config::toml_file::text(extras.into_iter().filter(|_| !site.extras.is_empty()));
        let storage = Value::Text(std::mem::take(&mut site.storage));
        site.extras.clear();
        let values = [
            ("Profile", site.profile.as_str().into()),
            ("JobStorageLocation", storage),
            ("Settings", Description::of_site(&site).text().into()),
            ("Extras", extras.into()),
        ];
        Ok(values.map(|(name, value)| (name.into(), value)).into())
    }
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
