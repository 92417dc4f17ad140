//! The queue, and one job as a whole.

use std::cmp::Reverse;

use parhive_core::Result;
use parhive_core::model::{JobStatus, State};
use parhive_interp::dates::exact_time;
use parhive_protocol::cluster::{Cancel, Request};
use parhive_report::records;
use serde_json::{Value, json};

use super::Call;
use super::call::joined;
use crate::lock;
use crate::timeline::{Lane, Timeline};

const MOST_NOTES: usize = 200;

type Filter = fn(&JobStatus) -> bool;

const FILTERS: [(&str, Filter); 6] = [
    ("active", |it| it.progress.state().is_active()),
    ("running", |it| it.progress.state() == State::Running),
    ("queued", |it| it.progress.state() == State::Queued),
    ("pending", |it| it.progress.state() == State::Pending),
    ("finished", |it| it.progress.state().is_over()),
    ("failed", |it| it.counts.failed > 0 || it.progress.state() == State::Failed),
];

/// Running jobs, then the queue in its order, then the others with the newest first.
pub fn list(call: &Call) -> Result<Value> {
    let (sample, filter) = (call.sample()?, call.choice("state", &FILTERS)?);
    let places = records::places(&sample.jobs);
    let is_wanted = |it: &&JobStatus| {
        let owner = &it.progress.owner;
        filter.is_none_or(|filter| filter(it))
            && call.word("owner").is_none_or(|wanted| wanted == owner)
            && call.finds(|| format!("{} {} {} {owner}", it.progress.id, it.name(), it.spec.tag))
    };
    let mut jobs: Vec<_> = sample.jobs.iter().filter(is_wanted).collect();
    jobs.sort_by_key(|JobStatus { progress: it, .. }| match it.state() {
        State::Running => (0, it.id as usize, Reverse(0)),
        State::Queued => (1, places[&it.id], Reverse(0)),
        _ => (2, 0, Reverse(it.id)),
    });
    call.page(jobs.into_iter(), |it| records::job(it, &places))
}

pub fn one(call: &Call) -> Result<Value> {
    let (watch, id) = (call.watch()?, call.target()?.job);
    let (job, places) = (watch.cluster()?.job(id)?, records::places(&watch.sample()?.jobs));
    let memory = lock(&watch.history).memory(id).to_vec().into_iter();
    let memory = memory
        .map(|it| json!({"time": exact_time(it.time), "total": it.total, "largest": it.largest}));
    Ok(joined(records::job(&job, &places), json!({"memory": memory.collect::<Value>()})))
}

pub fn cancel(call: &Call) -> Result<Value> {
    call.tell(Request::Cancel(Cancel { target: call.target()?, message: String::new() }))
}

pub fn retry(call: &Call) -> Result<Value> {
    let job = call.target()?.job;
    call.watch()?
        .change(|cluster| cluster.retry_failed_tasks(job))
        .map(|it| json!({"job": it.progress.id}))
}

pub fn log(call: &Call) -> Result<Value> {
    let notes = call.watch()?.cluster()?.ask(Request::Log(call.target()?.job))?.notes;
    let latest = notes.iter().skip(notes.len().saturating_sub(MOST_NOTES));
    let items = latest.map(|it| json!({"time": exact_time(it.time), "text": it.text}));
    Ok(json!({"total": notes.len(), "items": items.collect::<Value>()}))
}

fn lane(Lane { name, workers, bars }: Lane) -> Value {
    let brief = |share: f64| (share * 1e4).round() / 1e4;
    let bars = bars.iter().map(|it| {
        json!({"from": brief(it.from), "to": brief(it.to), "state": it.fate.name(), "load": it.load, "task": it.task})
    });
    json!({"name": name, "workers": workers, "bars": bars.collect::<Value>()})
}

pub fn timeline(call: &Call) -> Result<Value> {
    let watch = call.watch()?;
    // Attempts have the job manager's times.
    let now = watch.sample()?.status.now;
    let Timeline { times, lanes } =
        watch.with_ledger(call.target()?.job, |it| Timeline::of(it, now))?;
    let lanes: Value = lanes.into_iter().map(lane).collect();
    Ok(json!({"from": exact_time(times[0]), "to": exact_time(times[1]), "lanes": lanes}))
}
