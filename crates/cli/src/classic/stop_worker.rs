//! `stopworker`. The node stays, even with no workers, until `mdce stop`.

use std::collections::BTreeSet;

use parhive_config::machine;
use parhive_config::profiles::Profile;
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_node::roster_file;
use parhive_protocol::cluster::Request;
use parhive_protocol::membership::NodeOrder;
use parhive_store::files;

use super::flags::{Call, Flag, REMOTE_HOST, SECRET_FILE, UNUSED_PORT};
use super::record::take_turn;
use super::start_worker::{CLEAN, NAME, name_on};
use super::{Command, hosts, local, ssh};
use crate::{polling, terminal};

const ALL: Flag = Flag::new("-all", "Stop every worker of the machine");
const ON_IDLE: Flag = Flag::new("-onidle", "Let it finish its task first");

pub const COMMAND: Command = Command {
    name: "stopworker",
    about: "Take a worker from a machine's node. Its task runs again elsewhere.",
    actions: &[],
    flags: &[NAME, ALL, ON_IDLE, REMOTE_HOST, CLEAN, UNUSED_PORT, SECRET_FILE],
    run,
};

/// The workers of one node.
struct Crew {
    profile: Profile,
    node: String,
    host: String,
    workers: Vec<String>,
    /// Set if the node runs on this machine.
    local: Option<local::Node>,
}

fn crews_here() -> Result<Vec<Crew>> {
    let crew = |node: local::Node| Crew {
        profile: node.profile.clone(),
        node: node.name.clone(),
        host: machine::host_name(),
        workers: node.workers(),
        local: Some(node),
    };
    Ok(local::nodes()?.into_iter().map(crew).collect())
}

fn crews_at(call: &Call, host: &str) -> Result<Vec<Crew>> {
    let mut crews = Vec::new();
    for (profile, status) in hosts::clusters(call)? {
        crews.extend(hosts::nodes_at(&status, host).into_iter().map(|node| Crew {
            profile: profile.clone(),
            node: node.name.clone(),
            host: node.host.clone(),
            workers: node.workers.iter().map(|worker| worker.name.clone()).collect(),
            local: None,
        }));
    }
    Ok(crews)
}

fn run(call: &Call) -> Result<()> {
    if call.has(ALL) && call.has(NAME) {
        fail!(ErrorId::Usage, "-all and -name each choose the workers. Give one of them.");
    }
    let remote = hosts::remote(call)?;
    let crews = remote.map_or_else(crews_here, |host| crews_at(call, host))?;
    let is_found = crews.iter().any(|crew| !crew.chosen(call).is_empty());
    match remote {
        // Its node may serve a job manager that is away, or that this user does not know.
        Some(host) if crews.is_empty() => ssh::forward(host, call),
        _ if !is_found && !call.has(ALL) => Err(not_found(call, &crews)),
        _ => crews.iter().try_for_each(|crew| crew.dismiss(call)),
    }
}

fn not_found(call: &Call, crews: &[Crew]) -> Error {
    let host = crews.first().map_or_else(machine::host_name, |crew| crew.host.clone());
    let known: BTreeSet<_> = crews.iter().flat_map(|crew| &crew.workers).collect();
    let advice = match known.is_empty() {
        true => "It has none: see nodestatus".into(),
        false => format!("Give -name {}", units::quoted_list(known)),
    };
    Error::new(
        ErrorId::WorkerNotFound,
        format!("{host} has no worker {}. {advice}.", name_on(&host, call)),
    )
}

impl Crew {
    fn chosen(&self, call: &Call) -> Vec<String> {
        let name = name_on(&self.host, call);
        self.workers.iter().filter(|it| call.has(ALL) || **it == name).cloned().collect()
    }

    fn dismiss(&self, call: &Call) -> Result<()> {
        let (name, workers) = (&self.node, self.chosen(call));
        if workers.is_empty() {
            return Ok(());
        }
        call.tell(format!("Reaching the node {name} through its job manager"));
        let cluster = hosts::cluster_of(&self.profile);
        let (remove, drains) = (workers.clone(), call.has(ON_IDLE));
        let order = NodeOrder { node: name.clone(), remove, drains, ..NodeOrder::default() };
        let is_out_of_reach =
            |it: &Error| it.is(ErrorId::ManagerUnreachable) || it.is(ErrorId::NodeNotFound);
        match (cluster.tell(Request::Direct(order)), &self.local) {
            // Scripts stop the job manager first, and then its workers.
            (Err(error), Some(node)) if is_out_of_reach(&error) => return strike(node, &workers),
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

fn strike(node: &local::Node, workers: &[String]) -> Result<()> {
    let _turn = take_turn()?;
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
