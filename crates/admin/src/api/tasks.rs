//! The tasks of a job.

use parhive_core::Result;
use parhive_core::model::State;
use parhive_jobs::With;
use parhive_protocol::cluster::{OutputQuery, Request};
use parhive_report::records;
use serde_json::{Value, json};

use super::Call;
use super::call::joined;
use crate::ledger::{Fate, Ledger, stretches};

pub fn list(call: &Call) -> Result<Value> {
    let (watch, job, fate) =
        (call.watch()?, call.target()?.job, call.choice("state", &Fate::NAMES)?);
    let choose = |ledger: &Ledger| {
        call.window(
            ledger
                .tasks
                .iter()
                .filter(|it| fate.is_none_or(|fate| it.fate == fate))
                .map(|it| it.task),
        )
    };
    let ((ids, total), cluster) = (watch.with_ledger(job, choose)??, watch.cluster()?);
    let mut items = Vec::new();
    for task in stretches(ids.iter().copied())
        .into_iter()
        .flat_map(|it| cluster.tasks_between(job, it, With::Nothing))
    {
        let task = task?;
        items.extend(ids.binary_search(&task.id).ok().map(|_| records::task(job, &task)));
    }
    Ok(json!({"total": total, "items": items}))
}

pub fn one(call: &Call) -> Result<Value> {
    let (watch, target) = (call.watch()?, call.target()?);
    let task = watch.cluster()?.task(target.job, target.task.unwrap_or_default(), With::Nothing)?;
    let (sample, is_running) = (watch.sample()?, task.progress.state() == State::Running);
    let mut workers = sample.workers.iter().filter(|_| is_running);
    let worker = workers
        .find(|it| it.vitals.attempt.is_some_and(|it| (it.job, it.task) == (target.job, task.id)));
    let tries =
        records::tries(task.id, task.progress.clone()).into_iter().filter(|it| it.number > 0);
    let more = json!({
        "history": tries.map(records::attempt).collect::<Value>(), "now": worker.map(records::worker),
        "error_stack": records::stack(task.progress.error.as_ref().map_or(&[], |it| &it.stack)),
    });
    Ok(joined(records::task(target.job, &task), more))
}

pub fn output(call: &Call) -> Result<Value> {
    let query = OutputQuery { target: call.target()?, cursor: call.number("cursor")?.unwrap_or(0) };
    let reply = call.watch()?.cluster()?.ask(Request::Output(query))?;
    // A piece may end in the middle of a character.
    let pieces = reply.output.chunk_by(|a, b| a.attempt == b.attempt).map(|run| {
        let bytes: Vec<_> = run.iter().flat_map(|it| &it.text).copied().collect();
        json!({"attempt": run[0].attempt.number, "text": String::from_utf8_lossy(&bytes)})
    });
    Ok(json!({"cursor": reply.cursor.to_string(), "pieces": pieces.collect::<Value>()}))
}
