//! `parhive tasks`

use parhive_client::cluster::With;
use parhive_client::tables::{self, exact_time};
use parhive_core::Result;
use parhive_core::model::{JobId, State, TaskStatus};
use serde_json::json;

use crate::selection::Selection;
use crate::terminal;

/// List a job's tasks
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The job's number
    job: JobId,
    /// Only those with an error
    #[arg(long)]
    failed: bool,
    /// Print JSON, with each error in full
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { selection, job, failed, json }: Arguments) -> Result<()> {
    let mut tasks: Vec<_> = selection.open()?.tasks(job, With::Nothing).collect::<Result<_>>()?;
    tasks.retain(|task| !failed || task.progress.error.is_some());
    match json {
        true => terminal::print_json(&tasks.iter().map(|task| to_json(job, task)).collect()),
        false => terminal::print(tables::tasks(&tasks)),
    }
    Ok(())
}

fn to_json(job: JobId, task: &TaskStatus) -> serde_json::Value {
    let it = &task.progress;
    let seat = it.seat.as_ref().filter(|_| it.state() != State::Pending);
    let error = it.error.as_ref().map(|failure| &failure.error);
    json!({
        "job": job, "id": task.id, "name": task.name(), "runs": task.options.label,
        "state": it.state().name(), "attempts": it.attempts, "failures": it.failures,
        "node": seat.map(|it| &it.node), "worker": seat.map(|it| &it.worker),
        "created": exact_time(task.created), "started": exact_time(it.started),
        "finished": exact_time(it.finished),
        "error": error.map(|it| json!({"identifier": it.id, "message": it.message})),
    })
}
