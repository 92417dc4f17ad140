//! `wait`, `cancel`, and the order of the queue.

use std::time::{Duration, Instant};

use parhive_core::model::{JobId, State};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::value::{Value, choose, wrong_arguments};
use parhive_pool::callbacks;
use parhive_protocol::cluster::{Cancel, Request, Target};

use crate::job::Job;
use crate::job_cluster::Home;
use crate::task::Task;

const STATES: [State; 3] = [State::Queued, State::Running, State::Finished];

/// The jobs or the tasks of an array.
pub fn targets(function: &str, array: &Value) -> Result<Vec<(Home, Target)>> {
    let of_jobs =
        || Some(array.objects::<Job>()?.iter().map(|it| (it.home.clone(), it.target())).collect());
    let of_tasks = || {
        Some(array.objects::<Task>()?.iter().map(|it| (it.job.home.clone(), it.target())).collect())
    };
    let found = of_jobs().or_else(of_tasks).or_else(|| array.is_empty().then(Vec::new));
    found.map_or_else(|| array.wrong(&format!("The argument of {function}"), "jobs or tasks"), Ok)
}

pub fn deadline_after(seconds: Option<&Value>) -> Result<Option<Instant>> {
    let Some(given) = seconds else { return Ok(None) };
    let Some(seconds @ 0.0..) = given.number() else {
        return given.wrong("The timeout", "a number of seconds from 0, or Inf");
    };
    Ok(Duration::try_from_secs_f64(seconds).ok().and_then(|time| Instant::now().checked_add(time)))
}

/// The `[state], [seconds]` of `wait`.
pub fn state_and_timeout(arguments: &[Value]) -> Result<(State, Option<Instant>)> {
    let (state, seconds) = match arguments {
        [] => (None, None),
        [seconds @ Value::Numbers(_)] => (None, Some(seconds)),
        [state] => (Some(state), None),
        [state, seconds] => (Some(state), Some(seconds)),
        _ => return wrong_arguments("wait"),
    };
    let name = state
        .map(|it| {
            choose(ErrorId::UnknownState, &it.as_text("The state")?, &STATES.map(State::name))
        })
        .transpose()?;
    let state = STATES.into_iter().find(|state| Some(state.name()) == name);
    Ok((state.unwrap_or(State::Finished), deadline_after(seconds)?))
}

/// `wait(jobs or tasks, [state], [seconds])`
pub fn wait(array: &Value, rest: &[Value]) -> Result<Value> {
    let (state, deadline) = state_and_timeout(rest)?;
    let step = Duration::from_millis(if callbacks::are_expected() { 50 } else { 1000 });
    for (home, target) in targets("wait", array)? {
        if deadline.is_none() && !home.cluster.may_advance(target)? {
            fail!(
                ErrorId::JobNotSubmitted,
                "job {} is pending, so this wait would never end. Call submit first.",
                target.job
            );
        }
        if !home.cluster.wait((target, state), deadline, step, |_| callbacks::run())? {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

/// `cancel(jobs or tasks, [message])`
pub fn cancel(arguments: &[Value]) -> Result<()> {
    let (array, message) = match arguments {
        [array] => (array, String::new()),
        [array, message] => (array, message.as_text("The message")?),
        _ => return wrong_arguments("cancel"),
    };
    // From the last, so that no cancellation makes room for one that is about to be cancelled.
    targets("cancel", array)?.into_iter().rev().try_for_each(|(home, target)| {
        home.cluster.tell(Request::Cancel(Cancel { target, message: message.clone() }))
    })
}

pub fn tell(function: &str, cluster: &Value, request: Request) -> Result<()> {
    Home::of(cluster).unwrap_or_else(|| wrong_arguments(function))?.cluster.tell(request)
}

/// `promote([cluster], job)` and `demote([cluster], job)`
pub fn shift(function: &str, arguments: &[Value], request: fn(JobId) -> Request) -> Result<()> {
    let (cluster, job) = match arguments {
        [job] if let Some(job) = job.object::<Job>() => (None, job),
        [cluster, job] if let Some(job) = job.object::<Job>() => {
            (Some(Home::require(cluster)?), job)
        }
        _ => return wrong_arguments(function),
    };
    if cluster.is_some_and(|cluster| cluster.place != job.home.place) {
        fail!(ErrorId::Usage, "job {} belongs to another cluster. Pass its Parent.", job.id);
    }
    job.home.cluster.tell(request(job.id))
}
