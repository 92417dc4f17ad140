//! `parhive wait`

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parhive_core::model::{State, TaskCounts};
use parhive_core::{ErrorId, Result, fail, units};
use parhive_jobs::{Cluster, TaskParts};
use parhive_protocol::cluster::Target;
use parhive_report::tables;

use crate::selection::{ClusterArgs, parse_target};
use crate::terminal;

const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
/// Where there is no terminal to draw on, progress is a line this often.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Wait for jobs or tasks to finish, with their progress; fails if a task did
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    #[arg(required = true, value_name = "JOB[.TASK]", value_parser = parse_target)]
    targets: Vec<Target>,
    /// Fail if they have not finished by then
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

pub fn run(Arguments { selection, targets, timeout }: Arguments) -> Result<()> {
    let cluster = selection.open()?;
    let deadline = timeout.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    terminal::last_failure(targets.into_iter().map(|target| wait(&cluster, target, deadline)))
}

pub fn wait(cluster: &Cluster, target: Target, deadline: Option<Instant>) -> Result<()> {
    let (job, mut counts, mut reported) = (target.job, TaskCounts::default(), Instant::now());
    let style =
        ProgressStyle::with_template("{bar:30} {msg}").unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    let has_finished =
        cluster.wait((target, State::Finished), deadline, REDRAW_INTERVAL, |status| {
            status.check_readable()?;
            let has_changed = std::mem::replace(&mut counts, status.counts) != counts;
            let line = format!(
                "Job {job} is {}: {}",
                status.progress.state().name(),
                tables::progress(&counts)
            );
            if bar.is_hidden() && has_changed && reported.elapsed() >= REPORT_INTERVAL {
                terminal::remark(&line);
                reported = Instant::now();
            }
            bar.set_length(counts.total().into());
            bar.set_position(counts.finished().into());
            bar.set_message(line);
            Ok(())
        })?;
    drop(bar);
    if !has_finished {
        fail!(
            ErrorId::JobTimeout,
            "job {job} has not finished in time: {}. It goes on.",
            tables::progress(&counts)
        );
    }
    let first_failed = match target.task {
        Some(task) => Some(cluster.task(job, task, TaskParts::Nothing)?),
        None if counts.failed == 0 => None,
        None => {
            let mut tasks = cluster.tasks(job, TaskParts::Nothing);
            tasks
                .find(|it| it.as_ref().map_or(true, |it| it.progress.error.is_some()))
                .transpose()?
        }
    };
    if let Some((task, failure)) = first_failed.and_then(|it| Some((it.id, it.progress.error?))) {
        fail!(
            ErrorId::JobTaskFailed,
            "{} of job {job} failed; list them with: parhive tasks {job} --failed\nTask {task}: {}",
            units::count(counts.failed, "task"),
            failure.error
        );
    }
    terminal::remark(&format!("Job {job}: {}", tables::progress(&counts)));
    Ok(())
}
