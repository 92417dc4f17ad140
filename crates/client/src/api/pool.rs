//! `parpool`, `gcp` and the pool object.

use std::path::PathBuf;
use std::sync::Arc;

use parhive_core::{Result, fail};

use super::cluster::LocalCluster;
use super::home::parcluster;
use super::job_manager::JobManager;
use super::object::{Class, Object};
use super::value::{MAX_WORKERS, Value, choose, pairs};
use super::wrong_arguments;
use crate::attachments;
use crate::pool::{Pool, PoolOptions};
use crate::session::Session;

const OPTIONS: [&str; 8] = [
    "IdleTimeout",
    "SpmdEnabled",
    "AttachedFiles",
    "AdditionalPaths",
    "AutoAddClientPath",
    "EnvironmentVariables",
    "FileDependencies",
    "PathDependencies",
];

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
];

/// The class of the empty array that stands for no pool.
pub const POOL: Class = Class { name: "parallel.Pool", properties: PROPERTIES, ..Class::PLAIN };
pub const PROCESS_POOL: Class =
    Class { name: "parallel.ProcessPool", parents: &[POOL.name], ..POOL };

pub fn gcp(session: &mut Session, arguments: &[Value]) -> Result<Value> {
    let pool = match arguments {
        [] => session.pool_or_start()?,
        [option] => {
            choose("option", &option.as_text("The option")?, &["nocreate"])?;
            session.current_pool()
        }
        _ => return wrong_arguments("gcp"),
    };
    Ok(pool.map_or(Value::Objects(&POOL, Vec::new()), Value::from))
}

/// `parpool([profile or cluster], [size], options...)`
pub fn parpool(session: &mut Session, arguments: &[Value]) -> Result<Value> {
    let names_option =
        |value: &Value| value.text().is_some_and(|t| choose("option", &t, &OPTIONS).is_ok());
    let names_profile =
        |value: &Value| value.text().is_some() && !value.is_empty() && value.number().is_none();
    let (cluster, rest) = match arguments {
        [first, rest @ ..] if let Some(cluster) = first.object::<LocalCluster>() => (cluster, rest),
        [first, ..] if first.object::<JobManager>().is_some() => return needs_local(),
        [first, rest @ ..] if names_profile(first) && !names_option(first) => {
            (local_profile(first)?, rest)
        }
        _ => (LocalCluster::unnamed(), arguments),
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
    session.open_pool(cluster, wanted, options).map(Value::from)
}

fn needs_local<T>() -> Result<T> {
    fail!(
        "pool:unsupportedCluster",
        "a pool can run only on this machine. Use the profile 'local', or give the job manager \
         tasks with createJob or batch."
    )
}

pub fn local_profile(name: &Value) -> Result<Arc<LocalCluster>> {
    parcluster(name)?.object().map_or_else(needs_local, Ok)
}

fn size_range(size: &Value) -> Result<(usize, usize)> {
    const WHAT: &str = "The pool's size";
    match size {
        Value::Numbers(range) if range.len() == 2 && range[0] <= range[1] => {
            let most = Value::from(range[1].min(MAX_WORKERS as f64));
            Ok((Value::from(range[0]).as_workers(WHAT)?, most.as_workers(WHAT)?))
        }
        _ if size.is_empty() => fail!(
            "invalidValue",
            "{WHAT} is empty, as getenv returns for a variable that is not set. Give a whole number \
             from 1 to {MAX_WORKERS}."
        ),
        _ => size.as_workers(WHAT).map(|size| (size, size)),
    }
}

fn set_option(options: &mut PoolOptions, name: &str, value: &Value) -> Result<()> {
    match choose("option", name, &OPTIONS)? {
        name @ "IdleTimeout" => options.idle_minutes = value.as_minutes(name)?,
        name @ "SpmdEnabled" => options.spmd_enabled = value.as_flag(name)?,
        name @ "AutoAddClientPath" => options.follows_client_path = value.as_flag(name)?,
        name @ ("AttachedFiles" | "FileDependencies") => {
            options.attached_files = existing(name, value)?
        }
        name @ "EnvironmentVariables" => {
            let names = value.items().iter().map(|item| item.as_text(name));
            options.environment_variables = names.collect::<Result<_>>()?;
        }
        name => options.additional_paths = existing(name, value)?,
    }
    Ok(())
}

pub fn existing(option: &str, paths: &Value) -> Result<Vec<PathBuf>> {
    let find = |item: &Value| attachments::existing(option, &item.as_path(option)?);
    paths.items().iter().map(find).collect()
}

impl Object for Pool {
    fn class(&self) -> &'static Class {
        &PROCESS_POOL
    }

    fn get(&self, property: &str) -> Result<Value> {
        let options = self.options();
        Ok(match property {
            "Connected" => self.is_open().into(),
            "NumWorkers" => if self.is_open() { self.size } else { 0 }.into(),
            "NumThreads" => self.threads.into(),
            "Busy" => self.is_busy().into(),
            "Cluster" => self.cluster.clone().into(),
            "AttachedFiles" => {
                Value::Cell(options.attached_files.iter().map(|f| f.as_path().into()).collect())
            }
            "AutoAddClientPath" => options.follows_client_path.into(),
            "EnvironmentVariables" => Value::Cell(
                options.environment_variables.iter().map(|v| v.as_str().into()).collect(),
            ),
            "IdleTimeout" => options.idle_minutes.into(),
            _ => options.spmd_enabled.into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        if property != "IdleTimeout" {
            return PROCESS_POOL.read_only(property);
        }
        let minutes = value.as_minutes(property)?;
        self.change_options(|options| options.idle_minutes = minutes);
        Ok(())
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.is_open())
    }

    fn delete(&self) -> Result<()> {
        self.close();
        Ok(())
    }
}
