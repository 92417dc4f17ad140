//! Nodes and their workers.

use parhive_core::{Error, ErrorId, Result, fail};
use parhive_protocol::cluster::{NodeStatus, Request};
use parhive_protocol::membership::NodeOrder;
use parhive_report::records::{self, Sighting};
use serde_json::{Value, json};

use super::Call;
use super::call::joined;
use crate::sample::{Sample, is_busy};

fn record(node: &NodeStatus, sample: &Sample, usage: Option<&(u64, u64)>) -> Value {
    let ((cpu, memory), machine) =
        (usage.copied().unwrap_or_default(), sample.machines.get(&node.name));
    let busy =
        sample.workers.iter().filter(|it| it.vitals.node == node.name && is_busy(it)).count();
    let mut record = records::node(node);
    // There may be thousands, and `/workers` pages them.
    record.as_object_mut().map(|it| it.remove("slots"));
    let more = json!({
        "busy": busy, "size": node.size, "cpu_percent": cpu, "used_memory": memory,
        "load": machine.map(|it| it.load), "free_memory": machine.map(|it| it.free_memory),
    });
    joined(record, more)
}

pub fn list(call: &Call) -> Result<Value> {
    let sample = call.sample()?;
    let usage = sample.usage();
    let words = |it: &NodeStatus| {
        format!("{} {} {} {}", it.name, it.host, it.state(), it.traits.tags.join(" "))
    };
    let found = sample.status.nodes.iter().filter(|it| call.finds(|| words(it)));
    call.page(found, |it| record(it, &sample, usage.get(&*it.name)))
}

fn named<'a>(call: &Call, sample: &'a Sample) -> Result<&'a NodeStatus> {
    let name = call.word("node").unwrap_or_default();
    let missing = || {
        Error::new(
            ErrorId::NodeNotFound,
            format!("the cluster has no node '{name}' now. List the nodes again."),
        )
    };
    sample.status.nodes.iter().find(|it| it.name == name).ok_or_else(missing)
}

pub fn one(call: &Call) -> Result<Value> {
    let sample = call.sample()?;
    named(call, &sample).map(|it| record(it, &sample, sample.usage().get(&*it.name)))
}

pub fn workers(call: &Call) -> Result<Value> {
    let (sample, node, job) = (call.sample()?, call.word("node"), call.number::<u64>("job")?);
    let is_wanted = |Sighting { vitals: it, .. }: &&Sighting| {
        node.is_none_or(|node| it.node == node)
            && job.is_none_or(|job| it.attempt.is_some_and(|it| it.job == job))
    };
    call.page(sample.workers.iter().filter(is_wanted), records::worker)
}

fn direct(call: &Call, order: NodeOrder) -> Result<Value> {
    call.tell(Request::Direct(NodeOrder {
        node: call.word("node").unwrap_or_default().into(),
        ..order
    }))
}

pub fn stop(call: &Call) -> Result<Value> {
    direct(call, NodeOrder { stops: true, ..NodeOrder::default() })
}

pub fn rest(call: &Call, rests: bool) -> Result<Value> {
    direct(call, NodeOrder { rests: Some(rests), ..NodeOrder::default() })
}

pub fn resize(call: &Call) -> Result<Value> {
    let [count] = call.fields(["count"])?;
    let Some(count) = count.as_u64().and_then(|it| it.try_into().ok()) else {
        fail!(ErrorId::InvalidValue, "the count must be a whole number, such as 8.");
    };
    direct(call, NodeOrder { size: Some(count), drains: true, ..NodeOrder::default() })
}

pub fn stop_worker(call: &Call) -> Result<Value> {
    let (sample, worker) = (call.sample()?, call.word("worker").unwrap_or_default());
    if named(call, &sample)?.workers.iter().all(|it| it.name != worker) {
        fail!(
            ErrorId::WorkerNotFound,
            "that node has no worker '{worker}'. List its workers again."
        );
    }
    direct(call, NodeOrder { remove: vec![worker.into()], ..NodeOrder::default() })
}
