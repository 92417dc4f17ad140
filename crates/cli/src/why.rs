//! `parhive why`

use parhive_core::Result;
use parhive_core::model::{JobId, State};
use parhive_report::tables;

use crate::selection::ClusterArgs;
use crate::terminal;

/// Say why a job waits, and what to do about it
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    job: JobId,
}

pub fn run(Arguments { selection, job }: Arguments) -> Result<()> {
    let status = selection.open()?.job_after_start(job)?;
    let mut lines = tables::wait_reasons(&status);
    if status.reason().is_none() {
        let (state, progress) = (status.progress.state(), tables::progress(&status.counts));
        let line = match state {
            State::Pending => {
                format!("Job {job} is pending: it has not been submitted. Call submit.")
            }
            State::Failed if let Some(why) = &status.progress.error => {
                format!("Job {job} has failed, with {progress}: {why}")
            }
            _ if state.is_over() => format!("Job {job} is {}: {progress}.", state.name()),
            _ => format!(
                "Job {job} waits for nothing: {progress}. See what it does with: parhive stack {job}"
            ),
        };
        lines.insert(0, line);
    }
    if status.warnings > 0 {
        lines.push(format!(
            "A task of it has stalled. Read the warning with: parhive history {job}"
        ));
    }
    terminal::print(lines.join("\n") + "\n");
    Ok(())
}
