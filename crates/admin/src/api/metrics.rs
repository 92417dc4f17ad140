//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;

use parhive_core::model::State;
use parhive_core::{ErrorId, Result};

use super::Call;
use crate::lock;
use crate::sample::{Sample, is_busy};

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn describe(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP parhive_{name} {help}\n# TYPE parhive_{name} {kind}\n");
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.describe(name, help);
        self.0 += &format!("parhive_{name} {value}\n");
    }

    fn by<'a>(
        &mut self,
        label: &str,
        name: &str,
        help: &str,
        values: impl IntoIterator<Item = (&'a str, impl Display)>,
    ) {
        self.describe(name, help);
        for (key, value) in values {
            let key = key.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            self.0 += &format!("parhive_{name}{{{label}=\"{key}\"}} {value}\n");
        }
    }

    fn add(&mut self, sample: &Sample) {
        let (status, usage) = (&sample.status, sample.usage());
        let mut nodes =
            BTreeMap::from(["ready", "draining", "short of memory", "suspect"].map(|it| (it, 0)));
        status.nodes.iter().for_each(|it| *nodes.entry(it.state()).or_default() += 1);
        nodes.insert("lost", status.lost.len());
        self.by("state", "nodes", "Nodes.", nodes);
        let busy = sample.workers.iter().filter(|it| is_busy(it)).count();
        self.by(
            "state",
            "workers",
            "Workers.",
            [("busy", busy), ("idle", sample.workers.len() - busy)],
        );
        let states =
            [State::Pending, State::Queued, State::Running, State::Finished, State::Failed];
        let jobs = |state: State| {
            (state.name(), sample.jobs.iter().filter(|it| it.progress.state() == state).count())
        };
        self.by("state", "jobs", "Stored jobs.", states.map(jobs));
        self.single(
            "waiting_tasks",
            "Tasks of submitted jobs that have yet to start.",
            sample.waiting_tasks(),
        );
        self.single("queue_paused", "Whether the queue is paused.", u8::from(status.is_paused));
        self.single("problems", "Problems that the Cluster view lists.", sample.problems.len());
        let cores = usage.iter().map(|(node, it)| (*node, it.0 as f64 / 100.0));
        self.by("node", "node_used_cores", "Cores that a node's workers use.", cores);
        let memory = usage.iter().map(|(node, it)| (*node, it.1));
        self.by("node", "node_used_memory_bytes", "Memory that a node's workers use.", memory);
    }
}

pub fn text(call: &Call) -> Result<String> {
    let (watch, mut all) = (call.watch()?, Exposition::default());
    let sample = match watch.sample() {
        Err(error) if error.is(ErrorId::ManagerForbidden) => return Err(error),
        sample => sample.ok(),
    };
    all.single("up", "Whether the cluster answers.", u8::from(sample.is_some()));
    let finished = lock(&watch.history).finished_tasks();
    all.single(
        "finished_tasks_total",
        "Tasks that have ended while the Admin Center watched.",
        finished,
    );
    sample.inspect(|it| all.add(it));
    Ok(all.0)
}
