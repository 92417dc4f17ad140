//! `findResource`, and the search for job managers.

use std::sync::Arc;

use parhive_config::profiles::{self, Profiles, same_name};
use parhive_config::site;
use parhive_core::model::SchedulerKind;
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_interp::interpreter::octave;
use parhive_interp::object::Object;
use parhive_interp::value::{Value, choose, option_pairs};
use parhive_protocol::Access;
use parhive_sys::signal::without_signals;
use parhive_transport::discovery;

use super::any_cluster::{cluster_named, parcluster};
use super::job_manager::{JobManager, MANAGER};
use super::scheduler;

const JOIN: &str = "To add one, get a ticket from its admin and run: parhive join -";

/// Finds the job managers with this name and address: first in the profiles, and then by mDNS.
pub fn search(name: Option<&str>, address: Option<&str>) -> Result<Vec<Arc<JobManager>>> {
    let host = octave()?.host;
    let mut found = Vec::<Arc<JobManager>>::new();
    let mut offer = |manager: Arc<JobManager>| {
        let is_named = name.is_none_or(|name| {
            same_name(name, &manager.access().name) || same_name(name, &manager.profile())
        });
        let is_new = found.iter().all(|known| known.identity() != manager.identity());
        if is_named
            && is_new
            && address.is_none_or(|address| profiles::is_at(manager.access(), address))
        {
            found.push(manager);
        }
        !found.is_empty()
    };
    let mut is_known = false;
    for profile in Profiles::of_user()?.managers() {
        match profile {
            Ok(profile) => is_known = offer(JobManager::of_profile(&profile)),
            Err(error) => host.warn(error),
        }
    }
    if !is_known || name.or(address).is_none() {
        for access in without_signals(|| discovery::search(|| host.interrupted()))? {
            // The announced manager may have a profile under another address or name.
            let saved = Profiles::of_user()?.with_fingerprint(&access.fingerprint);
            let tokens = saved.as_ref().map(|it| it.access().tokens).unwrap_or_default();
            offer(JobManager::new(
                saved.map(|it| it.name).unwrap_or_default(),
                Access { tokens, ..access },
            ));
        }
    }
    if found.is_empty() {
        let named = name.map(|name| format!(" named '{name}'")).unwrap_or_default();
        let placed = address.map(|address| format!(" at {address}")).unwrap_or_default();
        let message = format!(
            "this user has a profile for no job manager{named}{placed}, and none is announced. {JOIN}"
        );
        match name.or(address) {
            Some(_) => fail!(ErrorId::ManagerNotFound, "{message}"),
            None => host.warn(Error::new(ErrorId::ManagerNotFound, message)),
        }
    }
    Ok(found)
}

/// `findResource(['scheduler' or 'jobmanager'], options...)`
pub fn find_resource(arguments: &[Value]) -> Result<Value> {
    let (kind, options) = match arguments {
        [kind, rest @ ..] if rest.len() % 2 == 0 => (
            choose(
                ErrorId::UnknownResource,
                &kind.as_text("The resource")?,
                &["scheduler", "jobmanager"],
            )?,
            rest,
        ),
        _ => ("jobmanager", arguments),
    };
    if kind == "scheduler" && options.is_empty() {
        return cluster_named(None);
    }
    let (mut wanted, mut name, mut address) = ("jobmanager", None, None);
    for (option, value) in option_pairs(options)? {
        match choose(
            ErrorId::UnknownOption,
            &option,
            &["Type", "Name", "LookupURL", "Configuration", "Profile"],
        )? {
            option @ "Type" => {
                let given = value.as_text(option)?;
                let given = site::kind_named(&given).map_or(&*given, |it| it.name());
                let schedulers = SchedulerKind::ALL.map(SchedulerKind::name);
                wanted = choose(
                    ErrorId::UnknownType,
                    given,
                    &[&["local", "jobmanager"][..], &schedulers].concat(),
                )?;
            }
            option @ "Name" => name = Some(value.as_text(option)?),
            option @ "LookupURL" => address = Some(value.as_text(option)?),
            _ if options.len() == 2 => return parcluster(value),
            option => {
                fail!(
                    ErrorId::Usage,
                    "{option} names a cluster by itself. Leave out the other options."
                )
            }
        }
    }
    match (wanted, site::kind_named(wanted)) {
        ("jobmanager", _) => {
            Ok(Value::column(&MANAGER, search(name.as_deref(), address.as_deref())?))
        }
        _ if name.or(address).is_some() => {
            fail!(ErrorId::Usage, "a {wanted} cluster has no Name or LookupURL. Leave them out.")
        }
        (_, Some(kind)) => scheduler::create(kind, &[]),
        (_, None) => cluster_named(Some(wanted)),
    }
}
