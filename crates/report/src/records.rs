//! Jobs, tasks, nodes and workers as JSON, for the command line and the Admin Center alike.

use std::collections::BTreeMap;

use parhive_core::model::{
    Frame, JobId, JobStatus, Seat, State, TaskId, TaskProgress, TaskStatus, Time, Vitals,
};
use parhive_core::{Error, ErrorId};
use parhive_interp::dates::exact_time;
use parhive_protocol::cluster::{NodeStatus, WorkerStatus};
use parhive_protocol::membership::Findings;
use serde_json::{Value, json};

use crate::doctor::Stage;
use crate::tables;

pub fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|it| !it.is_empty())
}

pub fn error(error: &Error) -> Value {
    json!({"identifier": error.id, "message": error.message})
}

/// Each queued job's place in the queue, from 1.
pub fn places(jobs: &[JobStatus]) -> BTreeMap<JobId, usize> {
    tables::queue_order(jobs).into_iter().zip(1..).collect()
}

pub fn job(job: &JobStatus, places: &BTreeMap<JobId, usize>) -> Value {
    let JobStatus { progress: it, spec, counts, obstacle, cause, left_out, .. } = job;
    json!({
        "id": it.id, "name": job.name(), "tag": spec.tag, "owner": it.owner,
        "type": it.kind().name(), "state": it.state().name(), "priority": it.priority,
        "place": places.get(&it.id),
        "tasks": {
            "total": counts.total(), "pending": counts.pending, "running": counts.running,
            "succeeded": counts.succeeded, "failed": counts.failed,
        },
        "created": exact_time(it.created), "submitted": exact_time(it.submitted),
        "started": exact_time(it.started), "finished": exact_time(it.finished),
        "error": it.error.as_ref().map(error),
        "reason": unless_empty(obstacle), "cause": unless_empty(cause), "left_out": left_out,
    })
}

pub fn task(job: JobId, task: &TaskStatus) -> Value {
    let it = &task.progress;
    let seat = it.seat.as_ref().filter(|_| it.state() != State::Pending);
    json!({
        "job": job, "id": task.id, "name": task.name(), "runs": task.options.label,
        "state": it.state().name(), "attempts": it.attempts, "failures": it.failures,
        "node": seat.map(|it| &it.node), "worker": seat.map(|it| &it.worker),
        "created": exact_time(task.created), "started": exact_time(it.started),
        "finished": exact_time(it.finished),
        "error": it.error.as_ref().map(|failure| error(&failure.error)),
    })
}

/// One attempt of a task, or its wait for the next.
pub struct Try {
    pub task: TaskId,
    /// 0 for a task that has not run.
    pub number: u32,
    pub seat: Seat,
    pub times: [Time; 2],
    pub outcome: &'static str,
    pub message: String,
}

fn outcome_of(error: &Error) -> &'static str {
    match error {
        _ if error.is(ErrorId::TaskCancelled) => "cancelled",
        _ if error.is(ErrorId::TaskWorkerLost) => "lost",
        _ => "failed",
    }
}

/// Oldest first.
pub fn tries(task: TaskId, it: TaskProgress) -> Vec<Try> {
    let outcome = match &it.error {
        None if it.state() == State::Finished => "succeeded",
        None => it.state().name(),
        Some(failure) => outcome_of(&failure.error),
    };
    let has_run = it.started != 0;
    let latest = Try {
        task,
        number: if has_run { it.attempts } else { 0 },
        seat: it.seat.filter(|_| has_run).unwrap_or_default(),
        times: [it.started, it.finished],
        outcome,
        message: it.error.map(|it| it.error.message).unwrap_or_default(),
    };
    let earlier = it.earlier.into_iter().map(|it| {
        let (outcome, message) = match (it.failure, it.loss) {
            (Some(error), _) => (outcome_of(&error), error.message),
            (None, Some(loss)) => ("lost", loss),
            (None, None) => ("returned", "its node gave it back".into()),
        };
        Try {
            task,
            number: it.number,
            seat: it.seat,
            times: [it.started, it.finished],
            outcome,
            message,
        }
    });
    earlier.chain([latest]).collect()
}

pub fn attempt(it: Try) -> Value {
    json!({
        "task": it.task, "attempt": Some(it.number).filter(|&it| it > 0),
        "node": unless_empty(&it.seat.node), "worker": unless_empty(&it.seat.worker),
        "started": exact_time(it.times[0]), "finished": exact_time(it.times[1]),
        "outcome": it.outcome, "message": unless_empty(&it.message),
    })
}

pub fn node(node: &NodeStatus) -> Value {
    let slot = |WorkerStatus { name, running }: &WorkerStatus| json!({"name": name, "job": running.map(|it| it.job), "task": running.map(|it| it.task)});
    let it = &node.traits;
    json!({
        "name": node.name, "host": node.host, "address": node.address, "state": node.state(),
        "workers": node.workers.len(),
        "busy": node.workers.iter().filter(|worker| worker.running.is_some()).count(),
        "cores": it.cores, "memory": it.memory, "booked_memory": node.booked_memory, "tags": it.tags,
        "octave": it.octave, "word_size": it.platform.word_bits, "byte_order": it.platform.byte_order(),
        "packages": it.packages, "left_out": tables::left_out(node),
        "slots": node.workers.iter().map(slot).collect::<Vec<_>>(),
    })
}

pub fn stack(frames: &[Frame]) -> Value {
    let frame = |it: &Frame| json!({"name": it.name, "file": String::from_utf8_lossy(&it.file), "line": it.line});
    frames.iter().map(frame).collect()
}

/// What a worker does now.
#[derive(Clone)]
pub struct Sighting {
    /// With no process if the worker has none.
    pub vitals: Vitals,
    /// Its node has not answered.
    pub is_silent: bool,
}

impl Sighting {
    /// Of each worker of the nodes.
    pub fn of_all(nodes: &[NodeStatus], findings: &[Findings]) -> Vec<Self> {
        let findings: BTreeMap<_, _> = findings.iter().map(|it| (&it.node, &it.workers)).collect();
        let mut all = Vec::new();
        for node in nodes {
            let found = findings.get(&node.name);
            // A worker may also keep an idle process of another job.
            let all_its = || found.into_iter().flat_map(|it| *it);
            let busy_last = all_its().chain(all_its().filter(|it| it.attempt.is_some()));
            let seen: BTreeMap<_, _> = busy_last.map(|it| (&it.worker, it)).collect();
            all.extend(node.workers.iter().map(|WorkerStatus { name, running }| {
                let bare = || Vitals {
                    worker: name.clone(),
                    node: node.name.clone(),
                    attempt: *running,
                    ..Vitals::default()
                };
                Self {
                    vitals: seen.get(name).map_or_else(bare, |it| (*it).clone()),
                    is_silent: found.is_none(),
                }
            }));
        }
        all
    }

    pub fn state(&self) -> &'static str {
        match self.is_silent {
            true => "does not answer",
            false => self.vitals.activity().verb().trim_start_matches("is "),
        }
    }
}

pub fn worker(sighting: &Sighting) -> Value {
    let it = &sighting.vitals;
    json!({
        "node": it.node, "worker": it.worker, "process": Some(it.process).filter(|&id| id != 0),
        "job": it.attempt.map(|it| it.job), "task": it.attempt.map(|it| it.task),
        "state": sighting.state(), "work": it.work, "command": it.command,
        "seconds": it.age().as_secs_f64(), "cpu_percent": it.cpu_percent,
        "memory": it.memory, "trend": it.trend(), "stack": stack(&it.stack),
    })
}

pub fn stage(name: &str, stage: &Stage) -> Value {
    let links = stage
        .links
        .iter()
        .map(|(from, to, reached)| json!({"from": from, "to": to, "reached": reached}));
    json!({
        "stage": name, "passed": stage.failures.is_empty(), "summary": stage.summary,
        "failures": stage.failures, "notes": stage.flags, "links": links.collect::<Vec<_>>(),
    })
}
