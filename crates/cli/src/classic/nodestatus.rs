//! `nodestatus`

use parhive_config::machine;
use parhive_config::profiles::{Profiles, same_host};
use parhive_core::Result;
use parhive_protocol::cluster::{ClusterStatus, NodeStatus, WorkerStatus};
use serde_json::{Map, Value};

use super::flags::{ClassicCommand, Flag, Invocation, REMOTE_HOST, UNUSED_PORT};
use super::{hosts, local, ssh};
use crate::terminal;

const LEVEL: Flag = Flag::new("-infolevel LEVEL", "How much to tell, from 1 to 3 [default: 1]");
const JSON: Flag = Flag::new("-json", "Print JSON");

pub const COMMAND: ClassicCommand = ClassicCommand {
    name: "nodestatus",
    about: "Describe the job managers and workers of a machine.",
    actions: &[],
    flags: &[REMOTE_HOST, LEVEL, JSON, UNUSED_PORT],
    run,
};

/// One line of the text, or one field of the JSON.
struct Fact {
    /// The lowest `-infolevel` that shows it.
    level: u16,
    label: &'static str,
    value: Value,
}

type Facts = Vec<Fact>;

fn fact(level: u16, label: &'static str, value: impl Into<Value>) -> Fact {
    Fact { level, label, value: value.into() }
}

/// The entries are maps, since `-infolevel` chooses their keys.
#[derive(serde::Serialize)]
struct NodestatusJson {
    host: String,
    job_managers: Vec<Map<String, Value>>,
    workers: Vec<Map<String, Value>>,
}

#[derive(Default)]
struct HostReport {
    managers: Vec<Facts>,
    workers: Vec<Facts>,
}

fn manager_facts(status: &ClusterStatus) -> Facts {
    vec![
        fact(1, "Name", status.name.as_str()),
        fact(1, "Running on host", status.host.as_str()),
        fact(1, "Number of workers", status.workers().count()),
        fact(1, "Status", status.state()),
        fact(2, "Addresses", status.addresses.join(", ")),
        fact(2, "Process", status.process_id),
        fact(3, "Start time", parhive_interp::dates::rfc3339(status.started)),
    ]
}

fn worker_facts(manager: &str, node: &NodeStatus) -> impl Iterator<Item = Facts> {
    node.workers.iter().map(move |worker| {
        let (status, connection) = match (node.is_connected, worker.running) {
            (false, _) => ("Unknown", "Disconnected"),
            (true, None) => ("Idle", "Connected"),
            (true, Some(_)) => ("Busy", "Connected"),
        };
        vec![
            fact(1, "Name", worker.name.as_str()),
            fact(1, "Running on host", node.host.as_str()),
            fact(1, "Status", status),
            fact(1, "Job manager", manager),
            fact(1, "Connection to job manager", connection),
            fact(2, "Node", node.name.as_str()),
            fact(2, "Task", worker.running.map(|attempt| attempt.to_string())),
            fact(3, "Address", node.is_connected.then_some(node.address.as_str())),
        ]
    })
}

fn report_here(call: &Invocation) -> Result<HostReport> {
    let mut report = HostReport::default();
    for manager in local::running_managers()? {
        let profile = Profiles::of_user()?.manager(&manager.name);
        let status = profile.and_then(|profile| hosts::cluster_of(&profile).status());
        let mut facts = status.as_ref().map(manager_facts).unwrap_or_else(|error| {
            vec![fact(1, "Name", manager.name.as_str()), fact(1, "Status", error.message.as_str())]
        });
        facts.push(fact(3, "Store", manager.store.to_string_lossy()));
        report.managers.push(facts);
    }
    for node in local::nodes()? {
        let status = hosts::cluster_of(&node.profile).status();
        let listed =
            status.inspect_err(|error| call.log_step(&error.message)).unwrap_or_default().nodes;
        let slot = |name| WorkerStatus { name, running: None };
        let cut_off = || NodeStatus {
            name: node.name.clone(),
            host: machine::host_name(),
            workers: node.workers().into_iter().map(slot).collect(),
            ..NodeStatus::default()
        };
        let listed = listed.into_iter().find(|it| it.name == node.name && it.is_connected);
        let status = listed.unwrap_or_else(cut_off);
        report.workers.extend(worker_facts(&node.profile.manager.name, &status));
    }
    Ok(report)
}

/// `None` if no job manager knows of the machine.
fn report_of(call: &Invocation, host: &str) -> Result<Option<HostReport>> {
    let mut report = None;
    for (profile, status) in hosts::clusters(call)? {
        let nodes = hosts::nodes_at(&status, host);
        let is_its_host = match nodes.first() {
            Some(node) => node.host == status.host,
            None => same_host(&status.host, host) || profile.is_at(host),
        };
        if is_its_host || !nodes.is_empty() {
            let HostReport { managers, workers } = report.get_or_insert_default();
            managers.extend(is_its_host.then(|| manager_facts(&status)));
            workers.extend(nodes.into_iter().flat_map(|node| worker_facts(&status.name, node)));
        }
    }
    Ok(report)
}

fn run(call: &Invocation) -> Result<()> {
    let level = call.number(LEVEL, 1..=3)?.unwrap_or(1);
    let (host, mut report) = match hosts::remote(call)? {
        None => (machine::host_name(), report_here(call)?),
        Some(host) => match report_of(call, host)? {
            Some(report) => (host.into(), report),
            None => return ssh::forward(host, call),
        },
    };
    for facts in report.managers.iter_mut().chain(&mut report.workers) {
        facts.retain(|fact| fact.level <= level);
    }
    match call.has(JSON) {
        true => terminal::print_json(&report.to_json(&host)),
        false => terminal::print(report.to_text(&host)),
    }
    Ok(())
}

impl HostReport {
    fn to_json(&self, host: &str) -> NodestatusJson {
        let object = |facts: &Facts| -> Map<_, _> {
            let key = |label: &str| label.to_lowercase().replace(' ', "_");
            facts.iter().map(|fact| (key(fact.label), fact.value.clone())).collect()
        };
        let [job_managers, workers] =
            [&self.managers, &self.workers].map(|all| all.iter().map(object).collect());
        NodestatusJson { host: host.into(), job_managers, workers }
    }

    fn to_text(&self, host: &str) -> String {
        let summary = vec![
            fact(1, "Host", host),
            fact(1, "Job managers", self.managers.len()),
            fact(1, "Workers", self.workers.len()),
        ];
        let section = |(title, facts): (&str, &Facts)| {
            let known = facts.iter().filter(|fact| !fact.value.is_null());
            let lines = known.map(|Fact { label, value, .. }| {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                format!("    {label:28}{text}\n")
            });
            format!("{title}:\n{}", lines.collect::<String>())
        };
        let managers = self.managers.iter().map(|facts| ("Job manager", facts));
        let workers = self.workers.iter().map(|facts| ("Worker", facts));
        let sections = managers.chain(workers).chain([("Summary", &summary)]);
        sections.map(section).collect::<Vec<_>>().join("\n")
    }
}
