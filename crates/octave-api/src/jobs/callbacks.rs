//! `QueuedFcn`, `RunningFcn` and `FinishedFcn` of jobs and tasks. Each runs once, when this Octave
//! sees that the state has been reached.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use parhive_core::model::{TaskCounts, TaskId};
use parhive_core::{Result, lock};
use parhive_interp::object::Object;
use parhive_interp::value::Value;
use parhive_jobs::TaskParts;

use super::job::Job;
use super::task::Task;
use crate::common::callback;

/// In the order of their states.
pub const PROPERTIES: [&str; 3] = ["QueuedFcn", "RunningFcn", "FinishedFcn"];

/// `None` for the job itself, and then a property.
type Key = (Option<TaskId>, &'static str);

#[derive(Default)]
struct JobCallbacks {
    functions: BTreeMap<Key, Value>,
    /// Those that have not run yet.
    waiting: BTreeMap<Key, Value>,
    is_watched: bool,
    /// The counts at which the tasks were last read.
    seen: Option<TaskCounts>,
}

/// By the job's identity, since many objects can refer to one job.
static ALL: Mutex<BTreeMap<u64, JobCallbacks>> = Mutex::new(BTreeMap::new());

pub fn get(job: &Job, task: Option<TaskId>, property: &str) -> Value {
    let find = || {
        let property = PROPERTIES.into_iter().find(|name| *name == property)?;
        lock(&ALL).get(&job.identity())?.functions.get(&(task, property)).cloned()
    };
    find().unwrap_or(Value::EMPTY)
}

pub fn set(job: &Job, task: Option<TaskId>, property: &str, function: &Value) {
    let Some(property) = PROPERTIES.into_iter().find(|name| *name == property) else { return };
    let (mut all, identity) = (lock(&ALL), job.identity());
    let own = all.entry(identity).or_default();
    own.functions.insert((task, property), function.clone());
    own.seen = None;
    if function.is_empty() {
        own.waiting.remove(&(task, property));
        return;
    }
    own.waiting.insert((task, property), function.clone());
    if !std::mem::replace(&mut own.is_watched, true) {
        let job = Arc::new(Job { cluster: job.cluster.clone(), id: job.id });
        let end =
            move || lock(&ALL).get_mut(&identity).into_iter().for_each(|it| it.is_watched = false);
        callback::watch_job(move || poll(&job), end);
    }
}

pub fn forget(job: &Job) {
    lock(&ALL).remove(&job.identity());
}

/// Returns whether any callback may still run.
fn poll(job: &Arc<Job>) -> Result<bool> {
    let (status, identity) = (job.status()?, job.identity());
    let unread_tasks = {
        let all = lock(&ALL);
        let Some(own) = all.get(&identity) else { return Ok(false) };
        let mut ids = own.waiting.keys().filter_map(|(task, _)| *task);
        let first = ids.next().filter(|_| own.seen != Some(status.counts));
        first.map(|first| (first, ids.next_back().unwrap_or(first)))
    };
    let read = |ids| job.cluster.backend.tasks_between(job.id, ids, TaskParts::Nothing);
    let tasks = unread_tasks.into_iter().flat_map(read).collect::<Result<Vec<_>>>()?;

    let mut all = lock(&ALL);
    let Some(own) = all.get_mut(&identity) else { return Ok(false) };
    own.seen = Some(status.counts);
    let mut run_if = |is_due: bool, key @ (task, property): Key| {
        if let Some(function) = is_due.then(|| own.waiting.remove(&key)).flatten() {
            let of_task = |id| Arc::new(Task { job: job.clone(), id }).into();
            let source = task.map_or_else(|| job.clone().into(), of_task);
            let event =
                Value::Struct(vec![("EventName".into(), property.trim_end_matches("Fcn").into())]);
            callback::defer(property, function, [source, event]);
        }
    };
    let [queued, running, finished] = PROPERTIES;
    run_if(status.progress.submitted > 0, (None, queued));
    run_if(status.progress.started > 0, (None, running));
    for task in tasks {
        run_if(task.progress.started > 0, (Some(task.id), running));
        run_if(task.progress.state().is_over(), (Some(task.id), finished));
    }
    let is_over = status.progress.state().is_over();
    run_if(is_over, (None, finished));
    Ok(!is_over && !own.waiting.is_empty())
}
