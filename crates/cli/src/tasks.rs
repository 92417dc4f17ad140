//! `parhive tasks`

use parhive_core::Result;
use parhive_core::model::JobId;
use parhive_jobs::TaskParts;
use parhive_report::records::TaskJson;
use parhive_report::tables;

use crate::selection::ClusterArgs;
use crate::terminal;

/// List a job's tasks
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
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
    let mut tasks: Vec<_> =
        selection.open()?.tasks(job, TaskParts::Nothing).collect::<Result<_>>()?;
    tasks.retain(|task| !failed || task.progress.error.is_some());
    match json {
        true => terminal::print_json_array(tasks.iter().map(|task| TaskJson::new(job, task))),
        false => terminal::print(tables::tasks(&tasks)),
    }
    Ok(())
}
