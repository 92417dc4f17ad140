//! `parhive nodes`

use parhive_client::tables;
use parhive_core::Result;
use parhive_wire::message::cluster::{NodeStatus, WorkerStatus};
use serde_json::json;

use crate::selection::Selection;
use crate::terminal;

/// List a job manager's nodes
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON, with each worker
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { selection, json }: Arguments) -> Result<()> {
    let cluster = selection.manager()?.status()?;
    match json {
        true => terminal::print_json(&cluster.nodes.iter().map(to_json).collect()),
        false => terminal::print(tables::nodes(&cluster)),
    }
    Ok(())
}

pub fn to_json(node: &NodeStatus) -> serde_json::Value {
    let slot = |WorkerStatus { name, running }: &WorkerStatus| json!({"name": name, "job": running.map(|it| it.job), "task": running.map(|it| it.task)});
    let it = &node.traits;
    json!({
        "name": node.name, "host": node.host, "address": node.address, "state": node.state(),
        "workers": node.workers.len(),
        "busy": node.workers.iter().filter(|worker| worker.running.is_some()).count(),
        "cores": it.cores, "memory": it.memory, "booked_memory": node.booked_memory, "tags": it.tags,
        "octave": it.octave, "word_size": it.platform.word_bits, "byte_order": it.platform.byte_order(),
        "packages": it.packages, "left_out": tables::left_out(node),
        "slots": node.workers.iter().map(slot).collect::<Vec<_>>(),
    })
}
