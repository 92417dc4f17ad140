//! What comes back from a job: outputs, a script's variables, and printed text.

use parhive_core::model::{JobId, JobKind, LEAD_TASK, State, TaskStatus, WorkKind};
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_interp::interpreter::{error_location, octave};
use parhive_interp::value::Value;
use parhive_jobs::TaskParts;
use parhive_protocol::cluster::Target;
use parhive_report::tables;

use super::control::targets;
use super::job::Job;
use crate::clusters::job_cluster::JobCluster;

fn tasks_of(
    cluster: &JobCluster,
    Target { job, task }: Target,
    kind: JobKind,
) -> Result<Vec<TaskStatus>> {
    match task {
        Some(task) => Ok(vec![cluster.backend.task(job, task, TaskParts::Results)?]),
        // Only the lead task has results; the others are its pool's workers.
        None if kind == JobKind::BatchPool => {
            Ok(vec![cluster.backend.task(job, LEAD_TASK, TaskParts::Results)?])
        }
        None => cluster.backend.tasks(job, TaskParts::Results).collect(),
    }
}

fn row(cluster: &JobCluster, job: JobId, task: TaskStatus) -> Result<Value> {
    match task.result {
        Some(result) => Value::encoded(cluster.backend.load(job, result)?),
        None => Ok(Value::Cell(vec![Value::EMPTY; task.options.outputs as usize])),
    }
}

/// The error of the first failed task, with that task's own identifier. A cancelled task is
/// reported only if no task failed by itself.
fn first_failure(job: JobId, tasks: &[TaskStatus]) -> Option<Error> {
    let failed = || tasks.iter().filter_map(|task| Some((task.id, task.progress.error.as_ref()?)));
    let (task, failure) =
        failed().min_by_key(|(_, failure)| failure.error.is(ErrorId::TaskCancelled))?;
    let rest = match (failed().count(), tasks.len()) {
        (_, 1) => String::new(),
        (count, all) => format!(
            "\n{count} of its {} failed. getAllOutputArguments gives the results of any others.",
            units::count(all, "task")
        ),
    };
    let message = format!(
        "task {task} of job {job} failed{}: {}{rest}",
        error_location(failure),
        failure.error
    );
    Some(match failure.error.id.as_str() {
        "" => Error::new(ErrorId::JobTaskFailed, message),
        id => Error { id: id.into(), message },
    })
}

/// `fetchOutputs(jobs or tasks)`: an error unless all have finished and none has failed.
pub fn fetch_outputs(array: &Value) -> Result<Value> {
    let mut rows = Vec::new();
    for (cluster, target) in targets("fetchOutputs", array)? {
        let unfinished = |what: String| {
            Error::new(
                ErrorId::JobNotFinished,
                format!("{what}, so it has no outputs yet. Call wait first."),
            )
        };
        let job = cluster.backend.job(target.job)?;
        job.check_readable()?;
        if target.task.is_none() && !job.progress.state().is_over() {
            let (state, progress) = (job.progress.state().name(), tables::progress(&job.counts));
            return Err(unfinished(format!("job {} is {state} ({progress})", target.job)));
        }
        let tasks = tasks_of(&cluster, target, job.progress.kind())?;
        if let Some(task) = tasks.iter().find(|task| task.progress.state() != State::Finished) {
            return Err(unfinished(format!(
                "task {} is {}",
                task.id,
                task.progress.state().name()
            )));
        }
        first_failure(target.job, &tasks).map_or(Ok(()), Err)?;
        for task in tasks {
            rows.push(row(&cluster, target.job, task)?);
        }
    }
    Ok(Value::Rows(rows))
}

/// `getAllOutputArguments`: missing outputs are empty, with a warning.
pub fn all_outputs(array: &Value) -> Result<Value> {
    let mut rows = Vec::new();
    for (cluster, target) in targets("getAllOutputArguments", array)? {
        let job = cluster.backend.job(target.job)?;
        job.check_readable()?;
        let tasks = tasks_of(&cluster, target, job.progress.kind())?;
        let failed = tasks.iter().filter(|task| task.progress.error.is_some()).count();
        let unfinished = tasks.iter().filter(|task| !task.progress.state().is_over()).count();
        if failed + unfinished > 0 {
            let counts = [(failed, "failed"), (unfinished, "not finished")]
                .into_iter()
                .filter(|&(count, _)| count > 0);
            let counts: Vec<_> = counts
                .map(|(count, how)| format!("{} {how}", units::count(count, "task")))
                .collect();
            let message = format!(
                "job {} has {}, whose outputs are left empty.",
                target.job,
                counts.join(" and ")
            );
            octave()?.host.warn(Error::new(ErrorId::JobMissingOutputs, message));
        }
        for task in tasks {
            rows.push(row(&cluster, target.job, task)?);
        }
    }
    Ok(Value::Rows(rows))
}

/// A cell that holds the struct of a batch script's variables.
pub fn workspace(value: &Value) -> Result<Value> {
    let Some(job) = value.object::<Job>() else {
        return value.invalid("What is loaded", "one job");
    };
    let first = job.cluster.backend.tasks(job.id, TaskParts::Work).next().transpose()?;
    if first.and_then(|task| task.work).is_none_or(|work| work.kind() != WorkKind::Script) {
        fail!(
            ErrorId::JobNoWorkspace,
            "job {} ran no script, so it has no variables. Use fetchOutputs.",
            job.id
        );
    }
    fetch_outputs(value)
}

pub fn diary(array: &Value) -> Result<Value> {
    let mut text = Vec::new();
    for (cluster, target) in targets("diary", array)? {
        text.extend(cluster.backend.diaries(target)?.into_values().flatten());
    }
    Ok(Value::Text(text))
}

pub fn debug_log(array: &Value) -> Result<Value> {
    let logs = targets("getDebugLog", array)?
        .into_iter()
        .map(|(cluster, target)| tables::log(&cluster.backend, target.job));
    logs.collect::<Result<String>>().map(Value::from)
}
