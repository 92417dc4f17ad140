//! Joins the job manager's list of workers with what their nodes report about them.

use std::collections::BTreeMap;

use parhive_core::model::WorkerSample;
use parhive_protocol::cluster::{NodeStatus, WorkerStatus};
use parhive_protocol::membership::NodeReport;

/// What a worker is doing at one moment.
#[derive(Clone)]
pub struct WorkerSnapshot {
    /// `vitals.process` is 0 if the worker has no process.
    pub vitals: WorkerSample,
    /// The worker's node has not answered.
    pub is_silent: bool,
}

impl WorkerSnapshot {
    /// One snapshot for each worker of `nodes`.
    pub fn of_all(nodes: &[NodeStatus], findings: &[NodeReport]) -> Vec<Self> {
        let findings: BTreeMap<_, _> =
            findings.iter().map(|found| (&found.node, &found.workers)).collect();
        let mut all = Vec::new();
        for node in nodes {
            let found = findings.get(&node.name);
            // A worker may also keep an idle process of another job. The busy one comes last, and wins.
            let processes = || found.into_iter().flat_map(|workers| *workers);
            let busy_last =
                processes().chain(processes().filter(|vitals| vitals.attempt.is_some()));
            let seen: BTreeMap<_, _> = busy_last.map(|vitals| (&vitals.worker, vitals)).collect();
            all.extend(node.workers.iter().map(|WorkerStatus { name, running }| {
                let bare = || WorkerSample {
                    worker: name.clone(),
                    node: node.name.clone(),
                    attempt: *running,
                    ..WorkerSample::default()
                };
                Self {
                    vitals: seen.get(name).map_or_else(bare, |vitals| (*vitals).clone()),
                    is_silent: found.is_none(),
                }
            }));
        }
        all
    }

    pub fn state(&self) -> &'static str {
        match self.is_silent {
            true => "does not answer",
            false => self.vitals.activity().verb().trim_start_matches("is "),
        }
    }
}
