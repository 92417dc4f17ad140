//! `parhive cancel`, `delete`, `promote`, `demote` and `retry`

use parhive_core::Result;
use parhive_core::model::JobId;
use parhive_wire::message::cluster::{Cancel, Request, Target};

use crate::selection::{Selection, parse_target};
use crate::terminal;

#[derive(clap::Args)]
pub struct Targets {
    #[command(flatten)]
    selection: Selection,
    #[arg(required = true, value_name = "JOB[.TASK]", value_parser = parse_target)]
    targets: Vec<Target>,
}

impl Targets {
    pub fn cancel(self) -> Result<()> {
        self.each(|target| Request::Cancel(Cancel { target, message: String::new() }))
    }

    pub fn delete(self) -> Result<()> {
        self.each(Request::Delete)
    }

    /// A mistake in one number does not spare the others.
    fn each(self, request: impl Fn(Target) -> Request) -> Result<()> {
        let cluster = self.selection.open()?;
        let outcomes = self.targets.into_iter().map(|target| cluster.tell(request(target)));
        terminal::last_failure(outcomes)
    }
}

#[derive(clap::Args)]
pub struct OneJob {
    #[command(flatten)]
    selection: Selection,
    /// The job's number
    job: JobId,
}

impl OneJob {
    pub fn retry(self) -> Result<()> {
        let job = self.selection.open()?.retry_failed_tasks(self.job)?;
        terminal::print(format!("{}\n", job.progress.id));
        Ok(())
    }

    pub fn tell(self, request: fn(JobId) -> Request) -> Result<()> {
        self.selection.manager()?.tell(request(self.job))
    }
}
