//! `parpool`, `gcp` and the pool object.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parhive_config::{placement, site};
use parhive_core::model::{JobKind, JobSpec, Needs};
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_interp::interpreter::octave;
use parhive_interp::object::{Class, Object, list_properties, named};
use parhive_interp::value::{MAX_WORKERS, Value, choose, pairs, wrong_arguments};
use parhive_jobs::scheduler_submit;
use parhive_pool::{Pool, PoolKind, PoolOptions};
use parhive_protocol::node::Start;
use parhive_shipping::ClientPath;
use parhive_store::files::as_bytes;

use crate::cluster::LocalCluster;
use crate::handle::Handle;
use crate::job_cluster::{cluster_named, needs_of_profile};
use crate::job_manager::JobManager;
use crate::parfeval;
use crate::scheduler::Scheduler;
use crate::session::Session;

const OPTIONS: [&str; 9] = [
    "IdleTimeout",
    "SpmdEnabled",
    "AttachedFiles",
    "AdditionalPaths",
    "AutoAddClientPath",
    "AutoAttachFiles",
    "EnvironmentVariables",
    "FileDependencies",
    "PathDependencies",
];

fn option(name: &str) -> Result<&'static str> {
    choose(ErrorId::UnknownOption, name, &[&OPTIONS[..], &placement::PROPERTIES].concat())
}

const PROPERTIES: &[&str] = &[
    "Connected",
    "NumWorkers",
    "NumThreads",
    "Busy",
    "Cluster",
    "AttachedFiles",
    "AutoAddClientPath",
    "EnvironmentVariables",
    "IdleTimeout",
    "SpmdEnabled",
    "FevalQueue",
];
/// The properties that describe the pool itself.
const OWN: &[&str] = PROPERTIES.split_at(PROPERTIES.len() - 1).0;

/// The class of the empty array that stands for no pool.
pub const POOL: Class = Class {
    name: "parallel.Pool",
    properties: PROPERTIES,
    describe: Some(|all| {
        all.iter().map(|it| Ok(list_properties(it.class(), it.snapshot()?))).collect()
    }),
    ..Class::PLAIN
};
pub const PROCESS_POOL: Class =
    Class { name: "parallel.ProcessPool", parents: &[POOL.name], ..POOL };
pub const CLUSTER_POOL: Class = Class { name: "parallel.ClusterPool", ..PROCESS_POOL };
pub const BACKGROUND_POOL: Class = Class { name: "parallel.BackgroundPool", ..PROCESS_POOL };

/// A cluster, as a place to open pools.
#[derive(Clone)]
pub enum Venue {
    Local(Arc<LocalCluster>),
    Manager(Arc<JobManager>),
    Scheduler(Arc<Scheduler>),
}

impl Venue {
    pub fn of(cluster: &Value) -> Option<Self> {
        let known = cluster.object().map(Self::Local).or(cluster.object().map(Self::Manager));
        known.or(cluster.object().map(Self::Scheduler))
    }

    /// With no name, that of the default profile.
    pub fn of_profile(name: Option<&str>) -> Result<Self> {
        Ok(Self::of(&cluster_named(name)?).unwrap_or_else(Self::this_machine))
    }

    pub fn this_machine() -> Self {
        Self::Local(LocalCluster::unnamed())
    }

    pub fn named(profile: &Value) -> Result<Self> {
        static HAS_SAID: AtomicBool = AtomicBool::new(false);
        if !profile.text().is_some_and(|it| it.trim().eq_ignore_ascii_case("Threads")) {
            return Self::of_profile(Some(&profile.as_text("The profile")?));
        } else if !HAS_SAID.swap(true, Relaxed) {
            let message = "Octave runs code on one thread, so 'Threads' gives a pool of processes.";
            octave()?.host.warn(Error::new(ErrorId::PoolThreads, message));
        }
        Ok(Self::this_machine())
    }

    /// With between `wanted.0` and `wanted.1` workers.
    pub fn open(
        &self,
        wanted: Option<(usize, usize)>,
        preferred: Option<usize>,
        options: PoolOptions,
    ) -> Result<Arc<Pool>> {
        if parhive_interp::role::is_pool_worker() {
            fail!(
                ErrorId::PoolOnWorker,
                "a pool's worker cannot open a pool. Open it on the client."
            );
        }
        let mut needs = if options.follows_profile {
            needs_of_profile(&*self.cluster())?
        } else {
            Needs::default()
        };
        for (name, value) in &options.placement {
            if *name == "NumWorkersRange" && wanted.is_some() {
                fail!(ErrorId::Usage, "both a size and NumWorkersRange are given. Leave one out.");
            }
            placement::set(&mut needs, name, value)?;
        }
        let [least, most] =
            placement::range_of(&needs).map(|end| end.min(MAX_WORKERS as f64) as usize);
        let wanted = wanted.or((needs.least_workers > 0).then_some((least, most)));
        let (least, most) = wanted.unwrap_or((1, preferred.unwrap_or(MAX_WORKERS)));
        (needs.least_workers, needs.most_workers) = (least as u32, 0);
        let (name, kind, threads) =
            ("Interactive pool".into(), JobKind::Pool.into(), needs.threads);
        let start = Start {
            threads,
            spec: JobSpec { name, kind, needs, ..JobSpec::default() },
            ..Start::default()
        };
        match self {
            Self::Local(cluster) => {
                let cap = placement::most_here(&start.spec.needs, least)?;
                let size = cluster.pool_size(wanted, preferred, cap, octave()?.host)?;
                self.start(PoolKind::Local, Start { workers: size as u32, ..start }, options)
            }
            Self::Manager(manager) => {
                let submitter =
                    placement::submitter(Some(ClientPath::read(octave()?.host).packages))?;
                let (workers, manager) = (most as u32, Some(manager.access().clone()));
                self.start(
                    PoolKind::Cluster,
                    Start { workers, manager, submitter, ..start },
                    options,
                )
            }
            Self::Scheduler(cluster) => {
                let mut site = cluster.site();
                let start = Start {
                    threads: if threads > 0 { threads } else { site.threads.max(1) },
                    ..start
                };
                if !site.cluster_host.is_empty() {
                    fail!(
                        ErrorId::ClusterUnsupported,
                        "an interactive pool cannot be opened through ssh. Use batch with 'Pool', \
                         or run Octave on {}.",
                        site.cluster_host
                    );
                }
                site::check_needs(&site, &start.spec.needs)?;
                scheduler_submit::warn_of_unused(&site, octave()?.host)?;
                let wanted = wanted.or(preferred.map(|most| (1, most)));
                let workers =
                    cluster.size(wanted, start.threads, start.spec.needs.tasks_per_node)? as u32;
                site.storage = as_bytes(site::storage(&site)?);
                let submitter = placement::submitter(Some(Vec::new()))?;
                self.start(
                    PoolKind::Cluster,
                    Start { workers, submitter, site: Some(site), ..start },
                    options,
                )
            }
        }
    }

    fn cluster(&self) -> Arc<dyn Object> {
        match self {
            Self::Local(cluster) => cluster.clone(),
            Self::Manager(manager) => manager.clone(),
            Self::Scheduler(scheduler) => scheduler.clone(),
        }
    }

    pub fn start(&self, kind: PoolKind, start: Start, options: PoolOptions) -> Result<Arc<Pool>> {
        let cluster = self.cluster();
        let threads = match start.threads {
            0 => cluster.get("NumThreads")?.as_workers("NumThreads")? as u32,
            chosen => chosen,
        };
        let octave = scheduler_submit::octave_of(
            &start.site.clone().unwrap_or_default(),
            &octave()?.installation,
        );
        Pool::start(kind, cluster, Start { octave, threads, ..start }, options)
    }
}

pub fn no_pool() -> Value {
    Value::Objects(&POOL, Arc::default())
}

pub fn gcp(session: &mut Session, arguments: &[Value]) -> Result<Value> {
    let pool = match arguments {
        [] => session.pool_or_start()?,
        [option] => {
            choose(ErrorId::UnknownOption, &option.as_text("The option")?, &["nocreate"])?;
            session.pool_or_warn()
        }
        _ => return wrong_arguments("gcp"),
    };
    Ok(pool.map_or_else(no_pool, Handle::value))
}

/// `parpool([profile or cluster], [size], options...)`
pub fn parpool(session: &mut Session, arguments: &[Value]) -> Result<Value> {
    let names_option = |value: &Value| value.text().is_some_and(|t| option(&t).is_ok());
    let names_profile =
        |value: &Value| value.text().is_some() && !value.is_empty() && value.number().is_none();
    let (venue, rest) = match arguments {
        [first, rest @ ..] if let Some(venue) = Venue::of(first) => (venue, rest),
        [first, rest @ ..] if names_profile(first) && !names_option(first) => {
            (Venue::named(first)?, rest)
        }
        _ => (Venue::of_profile(None)?, arguments),
    };
    // Options come in pairs, so an odd argument out is the size.
    let (wanted, rest) = match rest {
        [size, rest @ ..]
            if !names_option(size) && (rest.len() % 2 == 0 || !names_profile(size)) =>
        {
            (Some(size_range(size)?), rest)
        }
        _ => (None, rest),
    };
    let mut options = PoolOptions::new(session.settings()?.idle_minutes);
    for (name, value) in pairs(rest)? {
        set_option(&mut options, &name, value)?;
    }
    session.open_pool(&venue, wanted, options).map(Handle::value)
}

fn size_range(size: &Value) -> Result<(usize, usize)> {
    const WHAT: &str = "The pool's size";
    match size {
        Value::Numbers(range) if range.len() == 2 && range[0] <= range[1] => {
            let most = Value::from(range[1].min(MAX_WORKERS as f64));
            Ok((Value::from(range[0]).as_workers(WHAT)?, most.as_workers(WHAT)?))
        }
        _ if size.is_empty() => fail!(
            ErrorId::InvalidValue,
            "{WHAT} is empty, as getenv returns for a variable that is not set. Give a whole number \
             from 1 to {MAX_WORKERS}."
        ),
        _ => size.as_workers(WHAT).map(|size| (size, size)),
    }
}

pub fn set_option(options: &mut PoolOptions, name: &str, value: &Value) -> Result<()> {
    match option(name)? {
        name if placement::PROPERTIES.contains(&name) => {
            options.placement.push((name, value.clone()))
        }
        name @ "IdleTimeout" => options.idle_minutes = value.as_minutes(name)?,
        name @ "SpmdEnabled" => options.spmd_enabled = value.as_flag(name)?,
        name @ "AutoAddClientPath" => options.follows_client_path = value.as_flag(name)?,
        name @ "AutoAttachFiles" => options.attaches_code = value.as_flag(name)?,
        name @ ("AttachedFiles" | "FileDependencies") => {
            options.attached_files = existing(name, value)?
        }
        name @ "EnvironmentVariables" => {
            let names = value.items().iter().map(|item| item.as_text(name));
            options.environment_variables = names.collect::<Result<_>>()?;
        }
        // Only the nodes need have them.
        name => {
            let folders = value
                .items()
                .iter()
                .map(|it| parhive_config::folders::absolute(&it.as_path(name)?));
            options.additional_paths = folders.collect::<Result<_>>()?;
        }
    }
    Ok(())
}

pub fn existing(option: &str, paths: &Value) -> Result<Vec<PathBuf>> {
    let find =
        |it: &Value| parhive_shipping::for_path(option, &crate::job::locate(&it.as_path(option)?)?);
    paths.items().iter().map(find).collect()
}

pub fn open_pool(value: &Value) -> Result<Arc<Pool>> {
    let Some(pool) = Handle::<Pool>::target(value) else {
        return value.wrong("The first argument", "one pool");
    };
    pool.with(|_| Ok(())).map(|()| pool)
}

fn paths(paths: &[PathBuf]) -> Value {
    Value::Cell(paths.iter().map(|path| path.as_path().into()).collect())
}

pub fn auto_attached_files(pool: &Value) -> Result<Value> {
    Ok(Value::Column(paths(&open_pool(pool)?.auto_attached_files()).into()))
}

/// A row for each worker: the bytes that it has been sent, and has sent.
pub fn traffic(pool: &Value) -> Result<Value> {
    let row = |it: &parhive_pool::Traffic| {
        Value::Cell(it.iter().map(|it| (it.load(Relaxed) as f64).into()).collect())
    };
    open_pool(pool)?.with(|dispatcher| Ok(Value::Rows(dispatcher.traffic().map(row).collect())))
}

impl Object for Handle<Pool> {
    fn identity(&self) -> u64 {
        self.address()
    }

    fn class(&self) -> &'static Class {
        match self.kind {
            PoolKind::Local => &PROCESS_POOL,
            PoolKind::Background => &BACKGROUND_POOL,
            PoolKind::Cluster => &CLUSTER_POOL,
        }
    }

    fn get(&self, property: &str) -> Result<Value> {
        let options = self.options();
        Ok(match property {
            "Connected" => self.is_open().into(),
            "NumWorkers" => self.size().into(),
            "NumThreads" => self.threads.into(),
            "Busy" => self.look(|dispatcher| dispatcher.is_busy()).unwrap_or_default().into(),
            "Cluster" => Value::one(self.cluster.clone()),
            "AttachedFiles" => paths(&options.attached_files),
            "AutoAddClientPath" => options.follows_client_path.into(),
            "EnvironmentVariables" => Value::texts(&options.environment_variables),
            "IdleTimeout" => options.idle_minutes.into(),
            "FevalQueue" => parfeval::queue_of(&self.0),
            _ => options.spmd_enabled.into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "IdleTimeout" => self.set_idle_timeout(value.as_minutes(property)?),
            _ => self.class().read_only(property),
        }
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.is_open())
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        named(self, OWN)
    }

    fn delete(&self) -> Result<()> {
        self.close();
        Ok(())
    }
}
