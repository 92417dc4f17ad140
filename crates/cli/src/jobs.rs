//! `parhive jobs`

use std::collections::BTreeMap;

use parhive_client::tables::{self, exact_time};
use parhive_core::Result;
use parhive_core::model::JobStatus;
use serde_json::json;

use crate::selection::Selection;
use crate::terminal;

/// List all users' jobs
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { selection, json }: Arguments) -> Result<()> {
    let jobs = selection.open()?.jobs()?;
    if json {
        let places: BTreeMap<_, usize> = tables::queue_order(&jobs).into_iter().zip(1..).collect();
        terminal::print_json(
            &jobs.iter().map(|it| to_json(it, places.get(&it.progress.id))).collect(),
        );
        return Ok(());
    }
    terminal::print(tables::jobs(&jobs));
    let first_queued = tables::queue_order(&jobs).first().copied();
    let mut held = jobs.iter().filter(|job| first_queued.is_none_or(|id| id == job.progress.id));
    if let Some(reason) = held.find_map(JobStatus::reason) {
        terminal::remark(&reason);
    } else if jobs.is_empty() && selection.cluster.is_none() {
        terminal::remark("That is this machine's own cluster. Name another with --cluster.");
    }
    Ok(())
}

fn to_json(job: &JobStatus, place: Option<&usize>) -> serde_json::Value {
    let JobStatus { progress: it, spec, counts, obstacle, cause, left_out, .. } = job;
    json!({
        "id": it.id, "name": job.name(), "tag": spec.tag, "owner": it.owner,
        "state": it.state().name(), "priority": it.priority, "place": place,
        "tasks": {
            "total": counts.total(), "pending": counts.pending, "running": counts.running,
            "succeeded": counts.succeeded, "failed": counts.failed,
        },
        "created": exact_time(it.created), "submitted": exact_time(it.submitted),
        "started": exact_time(it.started), "finished": exact_time(it.finished),
        "error": it.error.as_ref().map(|it| json!({"identifier": it.id, "message": it.message})),
        "reason": Some(obstacle).filter(|obstacle| !obstacle.is_empty()),
        "cause": Some(cause).filter(|cause| !cause.is_empty()), "left_out": left_out,
    })
}
