//! `stopworker`. The node stays, even with no workers, until `mdce stop`.

use std::collections::BTreeSet;

use parhive_config::machine;
use parhive_config::profiles::ManagerProfile;
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_node::roster_file;
use parhive_protocol::cluster::Request;
use parhive_protocol::membership::NodeControl;
use parhive_store::files;

use super::flags::{ClassicCommand, Flag, Invocation, REMOTE_HOST, SECRET_FILE, UNUSED_PORT};
use super::record::lock_services;
use super::start_worker::{CLEAN, NAME, name_on};
use super::{hosts, local, ssh};
use crate::{polling, terminal};

const ALL: Flag = Flag::new("-all", "Stop every worker of the machine");
const ON_IDLE: Flag = Flag::new("-onidle", "Let it finish its task first");

pub const COMMAND: ClassicCommand = ClassicCommand {
    name: "stopworker",
    about: "Take a worker from a machine's node. Its task runs again elsewhere.",
    actions: &[],
    flags: &[NAME, ALL, ON_IDLE, REMOTE_HOST, CLEAN, UNUSED_PORT, SECRET_FILE],
    run,
};

/// The workers of one node.
struct NodeWorkers {
    profile: ManagerProfile,
    node: String,
    host: String,
    workers: Vec<String>,
    /// Set if the node runs on this machine.
    local: Option<local::RunningNode>,
}

fn workers_here() -> Result<Vec<NodeWorkers>> {
    let group = |node: local::RunningNode| NodeWorkers {
        profile: node.profile.clone(),
        node: node.name.clone(),
        host: machine::host_name(),
        workers: node.workers(),
        local: Some(node),
    };
    Ok(local::nodes()?.into_iter().map(group).collect())
}

fn workers_at(call: &Invocation, host: &str) -> Result<Vec<NodeWorkers>> {
    let mut groups = Vec::new();
    for (profile, status) in hosts::clusters(call)? {
        groups.extend(hosts::nodes_at(&status, host).into_iter().map(|node| NodeWorkers {
            profile: profile.clone(),
            node: node.name.clone(),
            host: node.host.clone(),
            workers: node.workers.iter().map(|worker| worker.name.clone()).collect(),
            local: None,
        }));
    }
    Ok(groups)
}

fn run(call: &Invocation) -> Result<()> {
    if call.has(ALL) && call.has(NAME) {
        fail!(ErrorId::Usage, "-all and -name each choose the workers. Give one of them.");
    }
    let remote = hosts::remote(call)?;
    let groups = remote.map_or_else(workers_here, |host| workers_at(call, host))?;
    let is_found = groups.iter().any(|group| !group.chosen(call).is_empty());
    match remote {
        // Its node may serve a job manager that is away, or that this user does not know.
        Some(host) if groups.is_empty() => ssh::forward(host, call),
        _ if !is_found && !call.has(ALL) => Err(not_found(call, &groups)),
        _ => groups.iter().try_for_each(|group| group.stop_chosen(call)),
    }
}

fn not_found(call: &Invocation, groups: &[NodeWorkers]) -> Error {
    let host = groups.first().map_or_else(machine::host_name, |group| group.host.clone());
    let known: BTreeSet<_> = groups.iter().flat_map(|group| &group.workers).collect();
    let advice = match known.is_empty() {
        true => "It has none: see nodestatus".into(),
        false => format!("Give -name {}", units::quoted_list(known)),
    };
    Error::new(
        ErrorId::WorkerNotFound,
        format!("{host} has no worker {}. {advice}.", name_on(&host, call)),
    )
}

impl NodeWorkers {
    fn chosen(&self, call: &Invocation) -> Vec<String> {
        let name = name_on(&self.host, call);
        self.workers.iter().filter(|it| call.has(ALL) || **it == name).cloned().collect()
    }

    fn stop_chosen(&self, call: &Invocation) -> Result<()> {
        let (name, workers) = (&self.node, self.chosen(call));
        if workers.is_empty() {
            return Ok(());
        }
        call.log_step(format!("Reaching the node {name} through its job manager"));
        let cluster = hosts::cluster_of(&self.profile);
        let (remove, drains) = (workers.clone(), call.has(ON_IDLE));
        let order = NodeControl { node: name.clone(), remove, drains, ..NodeControl::default() };
        let is_out_of_reach =
            |it: &Error| it.is(ErrorId::ManagerUnreachable) || it.is(ErrorId::NodeNotFound);
        match (cluster.send(Request::ControlNode(order)), &self.local) {
            // Scripts stop the job manager first, and then its workers.
            (Err(error), Some(node)) if is_out_of_reach(&error) => {
                return remove_from_roster(node, &workers);
            }
            (told, _) => told?,
        }
        polling::wait_until(&format!("the workers on {name} to stop"), || {
            let status = cluster.status()?;
            Ok(!status.workers().any(|(node, it)| node.name == *name && workers.contains(&it.name)))
        })?;
        for worker in workers {
            terminal::print(format!("The worker {worker} on {name} has stopped\n"));
        }
        Ok(())
    }
}

fn remove_from_roster(node: &local::RunningNode, workers: &[String]) -> Result<()> {
    let _lock = lock_services()?;
    let staying: Vec<_> = node.workers().into_iter().filter(|it| !workers.contains(it)).collect();
    roster_file::write(&node.folder, &staying).map_err(|it| files::failure(&node.folder, it))?;
    for worker in workers {
        terminal::print(format!(
            "The worker {worker} on {} takes no more tasks; with {} away, a running one goes on\n",
            node.name, node.profile.manager.name
        ));
    }
    Ok(())
}
