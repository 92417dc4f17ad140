//! The cluster object for a job manager.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use parhive_config::profiles::{
    ManagerProfile, ProfileDescription, ProfileKind, Profiles, split_address,
};
use parhive_core::{Error, ErrorId, Result, lock};
use parhive_interp::interpreter::octave;
use parhive_interp::object::{
    Class, Object, Record, downcast, identity_of, indented, list_properties, property_values,
};
use parhive_interp::value::{Value, wrong_arguments};
use parhive_jobs::Cluster;
use parhive_protocol::Access;
use parhive_protocol::cluster::ClusterStatus;
use parhive_report::tables;

use super::job_cluster::{JobCluster, JobLocation};
use crate::common::user_data;
use crate::common::worker_record::{WORKER, Worker};

pub const MANAGER: Class = Class {
    name: "parallel.cluster.MJS",
    parents: &["parallel.Cluster"],
    properties: &[
        "Profile",
        "Modified",
        "Type",
        "Name",
        "Host",
        "AllHostAddresses",
        "Username",
        "State",
        "NumWorkers",
        "NumBusyWorkers",
        "NumIdleWorkers",
        "BusyWorkers",
        "IdleWorkers",
        "NumThreads",
        "HasSharedFilesystem",
        "OperatingSystem",
        "Jobs",
        "UserData",
    ],
    aliases: &[
        ("Configuration", "Profile"),
        ("HostName", "Host"),
        ("HostAddress", "AllHostAddresses"),
        ("ClusterSize", "NumWorkers"),
        ("NumberOfBusyWorkers", "NumBusyWorkers"),
        ("NumberOfIdleWorkers", "NumIdleWorkers"),
        ("ClusterOsType", "OperatingSystem"),
    ],
    describe: Some(describe),
    revive: Some(revive),
    ..Class::DEFAULT
};
/// The properties that need no connection to the job manager.
const OFFLINE_PROPERTIES: [&str; 5] = ["Profile", "Name", "Host", "AllHostAddresses", "NumThreads"];

pub struct JobManager {
    this: Weak<Self>,
    access: Access,
    threads: Mutex<usize>,
    /// The profile's name and its `NumThreads`, which `Modified` compares with `threads`.
    profile: Mutex<(String, usize)>,
    backend: OnceLock<Arc<Cluster>>,
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let managers = downcast::<JobManager>(objects);
    let [one] = &managers[..] else {
        let row = |manager: &Arc<JobManager>| {
            [manager.access.name.clone(), manager.host().into(), manager.profile()]
        };
        let table = tables::table(["Name", "Host", "Profile"], managers.iter().map(row));
        return Ok(format!("  {} job managers:\n\n{}", managers.len(), indented(&table)));
    };
    let known = property_values(&**one, &["Profile", "Name", "Host", "NumThreads"])?;
    let describe_online = || {
        let live = property_values(&**one, &["Username", "State", "NumWorkers", "NumBusyWorkers"])?;
        let cluster = one.clone().job_cluster()?;
        let nodes = indented(&tables::nodes(&cluster.backend.status()?));
        Ok(format!(
            "{}\n{nodes}{}",
            list_properties(&MANAGER, [known.clone(), live].concat()),
            cluster.describe_jobs()?
        ))
    };
    Ok(describe_online().unwrap_or_else(|error: Error| {
        format!("{}\n  {error}\n", list_properties(&MANAGER, known))
    }))
}

/// A snapshot never holds a token, so the copy uses the credentials of the process that loads it.
fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let Value::Text(fingerprint) = record.get("Fingerprint")? else {
        return wrong_arguments("load");
    };
    let fingerprint =
        blake3::Hash::from_hex(fingerprint).map_or(Vec::new(), |it| it.as_bytes().into());
    let addresses =
        record.get("AllHostAddresses")?.items().iter().filter_map(Value::text).collect();
    let name = record.get("Name")?.as_text("Name")?;
    let own = parhive_interp::role::manager_access().filter(|own| own.fingerprint == fingerprint);
    let saved = || Some(Profiles::of_user().ok()?.with_fingerprint(&fingerprint)?.access());
    let access =
        own.or_else(saved).unwrap_or(Access { name, addresses, fingerprint, ..Access::default() });
    let manager = JobManager::new(record.get("Profile")?.as_text("Profile")?, access);
    manager.set("NumThreads", &record.get("NumThreads")?).map(|()| manager as _)
}

impl JobManager {
    pub fn new(profile: String, access: Access) -> Arc<Self> {
        let (profile, threads, backend) = ((profile, 1).into(), 1.into(), OnceLock::new());
        Arc::new_cyclic(|this| Self { this: this.clone(), profile, access, threads, backend })
    }

    pub fn of_profile(profile: &ManagerProfile) -> Arc<Self> {
        let manager = Self::new(String::new(), profile.access());
        *lock(&manager.threads) = profile.threads.max(1) as usize;
        manager.adopt_profile(&profile.name);
        manager
    }

    pub fn profile(&self) -> String {
        lock(&self.profile).0.clone()
    }

    pub fn description(&self) -> ProfileDescription {
        let mut description =
            ProfileDescription::bare(&self.profile(), ProfileKind::Manager(self.access.clone()));
        description.needs.threads =
            Some(*lock(&self.threads) as u32).filter(|&it| it > 1).unwrap_or(0);
        description
    }

    pub fn adopt_profile(&self, name: &str) {
        *lock(&self.profile) = (name.into(), *lock(&self.threads));
    }

    pub fn job_cluster(self: Arc<Self>) -> Result<JobCluster> {
        let location = JobLocation::Manager(self.access.fingerprint.clone()).into();
        Ok(JobCluster { backend: self.backend()?.clone(), location, parent: self })
    }

    fn backend(&self) -> Result<&Arc<Cluster>> {
        let host = octave()?.host;
        Ok(self.backend.get_or_init(|| Cluster::manager(self.access.clone(), host).into()))
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    fn host(&self) -> &str {
        self.access.addresses.first().map_or("", |address| split_address(address).0)
    }
}

fn workers(status: &ClusterStatus, busy: bool) -> Vec<Arc<Worker>> {
    let chosen = status.workers().filter(|(_, worker)| worker.running.is_some() == busy);
    chosen
        .map(|(node, worker)| {
            let [name, host, node] = [&worker.name, &node.host, &node.name].map(String::clone);
            Arc::new(Worker { name, host, node, process_id: None, threads: None })
        })
        .collect()
}

impl Object for JobManager {
    fn class(&self) -> &'static Class {
        &MANAGER
    }

    fn get(&self, property: &str) -> Result<Value> {
        let status = || self.backend()?.status();
        Ok(match property {
            "Profile" => self.profile().into(),
            "Modified" => (lock(&self.profile).1 != *lock(&self.threads)).into(),
            "Type" => "MJS".into(),
            "Name" => self.access.name.as_str().into(),
            "Host" => self.host().into(),
            "AllHostAddresses" => Value::texts(&self.access.addresses),
            "Username" => self.backend()?.account()?.1.into(),
            "State" => match status() {
                Err(error) if error.is(ErrorId::ManagerUnreachable) => "unavailable".into(),
                status => status?.state().into(),
            },
            "NumWorkers" => status()?.workers().count().into(),
            "NumBusyWorkers" => workers(&status()?, true).len().into(),
            "NumIdleWorkers" => workers(&status()?, false).len().into(),
            "BusyWorkers" => Value::column(&WORKER, workers(&status()?, true)),
            "IdleWorkers" => Value::column(&WORKER, workers(&status()?, false)),
            "NumThreads" => (*lock(&self.threads)).into(),
            "HasSharedFilesystem" => false.into(),
            "Jobs" if let Some(this) = self.this.upgrade() => this.job_cluster()?.all_jobs()?,
            "UserData" => user_data::get((self.identity(), None)),
            _ => "unix".into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "NumThreads" => *lock(&self.threads) = value.as_workers(property)?,
            "UserData" => user_data::set((self.identity(), None), value),
            _ => return MANAGER.read_only(property),
        }
        Ok(())
    }

    fn identity(&self) -> u64 {
        identity_of(&self.access.fingerprint)
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        let fingerprint =
            ("Fingerprint".into(), parhive_protocol::hex(&self.access.fingerprint).into());
        Ok(property_values(self, &OFFLINE_PROPERTIES)?.into_iter().chain([fingerprint]).collect())
    }
}
