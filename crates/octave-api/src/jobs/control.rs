//! `wait` and `cancel` for jobs and tasks, and `pause`, `resume`, `promote` and `demote`.

use std::time::Duration;

use parhive_core::model::JobId;
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::value::{Value, wrong_arguments};
use parhive_pool::{callbacks, deferred};
use parhive_protocol::cluster::{Cancel, Request, Target};

use super::job::Job;
use super::task::Task;
use crate::clusters::job_cluster::JobCluster;
use crate::common::arguments::state_and_timeout;
use crate::pools::local_job;

/// The jobs or tasks in an array, each with its cluster.
pub fn targets(function: &str, array: &Value) -> Result<Vec<(JobCluster, Target)>> {
    let of_jobs = || {
        Some(array.objects::<Job>()?.iter().map(|it| (it.cluster.clone(), it.target())).collect())
    };
    let of_tasks = || {
        Some(
            array
                .objects::<Task>()?
                .iter()
                .map(|it| (it.job.cluster.clone(), it.target()))
                .collect(),
        )
    };
    let found = of_jobs().or_else(of_tasks).or_else(|| array.is_empty().then(Vec::new));
    found.map_or_else(|| array.invalid(&format!("The argument of {function}"), "jobs or tasks"), Ok)
}

/// `wait(jobs or tasks, [state], [seconds])`
pub fn wait(array: &Value, rest: &[Value]) -> Result<Value> {
    let (state, deadline) = state_and_timeout(rest)?;
    let step = Duration::from_millis(if deferred::are_expected() { 50 } else { 1000 });
    for (cluster, target) in targets("wait", array)? {
        // Only this Octave can end its pool, so `wait(cluster.Jobs)` must not wait for that.
        if local_job::find(&cluster.location, target.job).is_some() {
            if deadline.is_some() && state.is_over() {
                return Ok(false.into());
            }
            continue;
        }
        if deadline.is_none() && !cluster.backend.may_advance(target)? {
            fail!(
                ErrorId::JobNotSubmitted,
                "job {} is pending, so this wait would never end. Call submit first.",
                target.job
            );
        }
        if !cluster.backend.wait((target, state), deadline, step, |_| callbacks::run())? {
            return Ok(false.into());
        }
    }
    callbacks::run_all().map(|()| true.into())
}

/// `cancel(jobs or tasks, [message])`
pub fn cancel(arguments: &[Value]) -> Result<()> {
    let (array, message) = match arguments {
        [array] => (array, String::new()),
        [array, message] => (array, message.as_text("The message")?),
        _ => return wrong_arguments("cancel"),
    };
    // In reverse order, so that freeing a worker does not start one that is about to be cancelled.
    targets("cancel", array)?.into_iter().rev().try_for_each(|(cluster, target)| {
        cluster.backend.send(Request::Cancel(Cancel { target, message: message.clone() }))
    })
}

pub fn send_request(function: &str, cluster: &Value, request: Request) -> Result<()> {
    JobCluster::of(cluster).unwrap_or_else(|| wrong_arguments(function))?.backend.send(request)
}

/// `promote([cluster], job)` and `demote([cluster], job)`
pub fn move_in_queue(
    function: &str,
    arguments: &[Value],
    request: fn(JobId) -> Request,
) -> Result<()> {
    let (cluster, job) = match arguments {
        [job] if let Some(job) = job.object::<Job>() => (None, job),
        [cluster, job] if let Some(job) = job.object::<Job>() => {
            (Some(JobCluster::require(cluster)?), job)
        }
        _ => return wrong_arguments(function),
    };
    if cluster.is_some_and(|cluster| cluster.location != job.cluster.location) {
        fail!(ErrorId::Usage, "job {} belongs to another cluster. Pass its Parent.", job.id);
    }
    job.cluster.backend.send(request(job.id))
}
