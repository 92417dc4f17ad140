//! `startworker`: a classic worker is a named slot of its machine's node.

use parhive_config::machine;
use parhive_config::profiles::{ManagerProfile, split_address};
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_jobs::Cluster;
use parhive_protocol::Role;
use parhive_protocol::cluster::{ClusterStatus, NodeStatus, Request, TokenInfo};
use parhive_protocol::membership::{MAX_WORKERS, NodeControl, check_name};

use super::flags::{ClassicCommand, Flag, Invocation, REMOTE_HOST, SECRET_FILE, UNUSED_PORT};
use super::record::lock_services;
use super::{hosts, job_manager, local, ssh};
use crate::terminal::{self, Terminal, warn};
use crate::{node, polling};

pub const NAME: Flag = Flag::new("-name NAME", "The worker's name [default: HOST_worker]");
pub const CLEAN: Flag = Flag::new("-clean", "Always so: a worker keeps nothing between jobs");
const COUNT: Flag = Flag::new("-num COUNT", "Start several, named NAME_1, NAME_2 and so on");
const MANAGER: Flag = Flag::new("-jobmanager NAME", "Choose the job manager's profile by its name");
const MANAGER_HOST: Flag = Flag::new("-jobmanagerhost HOST", "Choose it by its machine");

pub const COMMAND: ClassicCommand = ClassicCommand {
    name: "startworker",
    about: "Add a worker to a machine's node, which is started if need be.",
    actions: &[],
    flags: &[
        NAME,
        COUNT,
        MANAGER,
        MANAGER_HOST,
        REMOTE_HOST,
        CLEAN,
        UNUSED_PORT,
        SECRET_FILE,
        Flag::ignored("-multicast", "the job manager's profile has its address"),
    ],
    run,
};

/// The errors that a node's ticket fixes.
const LACKS_TICKET: [ErrorId; 3] =
    [ErrorId::ManagerNoCredentials, ErrorId::ManagerBadToken, ErrorId::ManagerForbidden];

pub fn name_on(host: &str, call: &Invocation) -> String {
    call.text(NAME).map_or_else(|| format!("{host}_worker"), Into::into)
}

fn names_on(host: &str, call: &Invocation) -> Result<Vec<String>> {
    let name = name_on(host, call);
    let names: Vec<_> = match call.number(COUNT, 1..=MAX_WORKERS as u16)?.unwrap_or(1) {
        1 => vec![name],
        count => (1..=count).map(|number| format!("{name}_{number}")).collect(),
    };
    names.iter().try_for_each(|name| check_name("worker", name)).map(|()| names)
}

fn chosen_profile(call: &Invocation) -> Result<ManagerProfile> {
    let (name, host) = (call.text(MANAGER), call.text(MANAGER_HOST));
    let mut fitting = hosts::profiles()?;
    fitting.retain(|it| name.is_none_or(|name| hosts::is_called(it, name)));
    fitting.retain(|it| host.is_none_or(|host| it.is_at(host)));
    let is_default = |it: &ManagerProfile| hosts::is_called(it, job_manager::DEFAULT_NAME);
    if fitting.iter().any(is_default) {
        fitting.retain(is_default);
    }
    match &fitting[..] {
        [] => fail!(
            ErrorId::ManagerNoCredentials,
            "this user has no credentials for a job manager{}{}. Ask its admin for a ticket from \
             'parhive invite --node', and run: parhive join -",
            name.map(|name| format!(" named {name}")).unwrap_or_default(),
            host.map(|host| format!(" on {host}")).unwrap_or_default()
        ),
        [first, rest @ ..] if rest.iter().all(|it| it.manager == first.manager) => {
            Ok(first.clone())
        }
        several => {
            let names = units::quoted_list(several.iter().map(|it| &it.name));
            fail!(ErrorId::Usage, "this user knows several job managers. Give -jobmanager {names}.")
        }
    }
}

fn run(call: &Invocation) -> Result<()> {
    let (own_names, remote) = (names_on(&machine::host_name(), call)?, hosts::remote(call)?);
    let profile = chosen_profile(call)?;
    let Some(host) = remote else { return start_here(call, &profile, own_names) };
    let cluster = hosts::cluster_of(&profile);
    let status = cluster.status()?;
    match hosts::nodes_at(&status, host).first() {
        Some(node) => add(call, &cluster, node, names_on(&node.host, call)?),
        None => start_by_ssh(call, &profile, &status, host),
    }
}

fn start_here(call: &Invocation, profile: &ManagerProfile, workers: Vec<String>) -> Result<()> {
    let _lock = lock_services()?;
    let (cluster, host) = (hosts::cluster_of(profile), machine::host_name());
    let mut connected = None;
    // A node takes a moment to find a manager that has just started again.
    polling::wait_until("this machine's node to connect", || {
        let running = node::running_here(profile)?;
        let nodes = cluster.status()?.nodes.into_iter().filter(|node| node.is_connected);
        let own = nodes.filter(|node| running.iter().any(|(name, _)| *name == node.name));
        connected = own.min_by_key(|node| (node.is_draining, node.name != host));
        Ok(running.is_empty() || connected.is_some())
    })?;
    if let Some(node) = connected {
        return add(call, &cluster, &node, workers);
    }
    call.log_step(format!("Starting the node {host}"));
    call.log_step(local::start_node(&profile.name, &host, &workers)?.trim_end());
    announce(&workers, &host, &profile.manager.name);
    Ok(())
}

fn has(node: &NodeStatus, worker: &str) -> bool {
    node.workers.iter().any(|it| it.name == worker)
}

fn add(
    call: &Invocation,
    cluster: &Cluster,
    node: &NodeStatus,
    workers: Vec<String>,
) -> Result<()> {
    let name = &node.name;
    let (old, new): (Vec<_>, Vec<_>) = workers.iter().cloned().partition(|it| has(node, it));
    for worker in old {
        warn(ErrorId::WorkerAlreadyRunning, format!("the worker {worker} runs on {name} already."));
    }
    call.log_step(format!("Reaching the node {name} through its job manager"));
    // A listed worker may be finishing its last task before it leaves, so it is added again.
    let order = NodeControl { node: name.clone(), add: workers, ..NodeControl::default() };
    cluster.send(Request::ControlNode(order))?;
    let mut manager = String::new();
    polling::wait_until(&format!("the node {name} to list its workers"), || {
        let status = cluster.status()?;
        manager = status.name;
        match status.nodes.iter().find(|it| it.name == *name && it.is_connected) {
            Some(node) if !node.is_draining => Ok(new.iter().all(|worker| has(node, worker))),
            _ => fail!(
                ErrorId::NodeNotConnected,
                "the node {name} is stopping, or has lost its connection. Try again once 'parhive \
                 nodes' shows it as ready, or no longer lists it."
            ),
        }
    })?;
    announce(&new, name, &manager);
    Ok(())
}

fn announce(workers: &[String], node: &str, manager: &str) {
    for worker in workers {
        terminal::print(format!("The worker {worker} on {node} has joined {manager}\n"));
    }
}

fn start_by_ssh(
    call: &Invocation,
    profile: &ManagerProfile,
    status: &ClusterStatus,
    host: &str,
) -> Result<()> {
    let is_open = |address: &&String| !hosts::is_loopback(split_address(address).0);
    let Some(address) = status.addresses.iter().find(is_open) else {
        fail!(
            ErrorId::ManagerLoopbackOnly,
            "{host} cannot join the job manager {}, which listens only on its own machine. Stop \
             it, run 'mdce start', and start it again.",
            status.name
        );
    };
    let call = call.with(MANAGER, &status.name).with(MANAGER_HOST, address);
    let cluster = Cluster::manager(profile.access(), &Terminal);
    let needs_ticket = |error: &Error| LACKS_TICKET.into_iter().any(|id| error.is(id));
    match ssh::forward(host, &call) {
        Err(error) if needs_ticket(&error) && cluster.account()?.0 == Role::Admin => {}
        outcome => return outcome,
    }
    call.log_step(format!("Giving {host} a node's ticket"));
    let name = host.replace(':', "_");
    let grant = TokenInfo { role: Role::Node.into(), name, ..TokenInfo::default() };
    ssh::parhive(host, &["join", "-"], &cluster.ask(Request::Invite(grant))?.ticket)?;
    ssh::forward(host, &call)
}
