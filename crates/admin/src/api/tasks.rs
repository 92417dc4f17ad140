//! Handlers for the tasks of a job.

use parhive_core::Result;
use parhive_core::model::State;
use parhive_jobs::TaskParts;
use parhive_protocol::cluster::{OutputQuery, Request};
use parhive_report::attempts;
use parhive_report::records::{AttemptJson, FrameJson, TaskJson, WorkerJson, string_enum};
use serde::Serialize;
use utoipa::ToSchema;

use super::ApiCall;
use super::operation::QueryOption;
use super::page::Page;
use crate::attempt_index::{AttemptIndex, AttemptState, covering_ranges};

pub const STATE: QueryOption =
    QueryOption::new("state", || string_enum(&AttemptState::NAMES.map(|(name, _)| name)));

pub fn list(call: &ApiCall) -> Result<Page<TaskJson>> {
    let (monitor, job, state) =
        (call.monitor()?, call.target()?.job, call.choice("state", &AttemptState::NAMES)?);
    let choose = |index: &AttemptIndex| {
        call.paginate(
            index
                .tasks
                .iter()
                .filter(|span| state.is_none_or(|state| span.state == state))
                .map(|span| span.task),
        )
    };
    let ((ids, total), cluster) = (monitor.with_attempts(job, choose)??, monitor.cluster()?);
    let mut items = Vec::new();
    for task in covering_ranges(ids.iter().copied())
        .into_iter()
        .flat_map(|range| cluster.tasks_between(job, range, TaskParts::Nothing))
    {
        let task = task?;
        items.extend(ids.binary_search(&task.id).ok().map(|_| TaskJson::new(job, &task)));
    }
    Ok(Page { total, items })
}

#[derive(Serialize, ToSchema)]
#[schema(as = TaskDetail)]
pub struct TaskDetailJson {
    #[serde(flatten)]
    task: TaskJson,
    history: Vec<AttemptJson>,
    now: Option<WorkerJson>,
    error_stack: Vec<FrameJson>,
}

pub fn one(call: &ApiCall) -> Result<TaskDetailJson> {
    let (monitor, target) = (call.monitor()?, call.target()?);
    let task =
        monitor.cluster()?.task(target.job, target.task.unwrap_or_default(), TaskParts::Nothing)?;
    let (sample, is_running) = (monitor.sample()?, task.progress.state() == State::Running);
    let mut workers = sample.workers.iter().filter(|_| is_running);
    let worker = workers.find(|worker| {
        worker
            .vitals
            .attempt
            .is_some_and(|attempt| (attempt.job, attempt.task) == (target.job, task.id))
    });
    let attempts = attempts::of_task(task.id, task.progress.clone()).into_iter();
    let error_stack = task.progress.error.iter().flat_map(|failure| &failure.stack);
    Ok(TaskDetailJson {
        task: TaskJson::new(target.job, &task),
        history: attempts.filter(|attempt| attempt.number > 0).map(AttemptJson::new).collect(),
        now: worker.map(WorkerJson::new),
        error_stack: error_stack.map(FrameJson::new).collect(),
    })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Piece)]
struct PieceJson {
    attempt: u32,
    text: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Output)]
pub struct OutputJson {
    /// For the next request
    cursor: String,
    /// Empty if there is nothing new
    pieces: Vec<PieceJson>,
}

pub fn output(call: &ApiCall) -> Result<OutputJson> {
    let query = OutputQuery { target: call.target()?, cursor: call.number("cursor")?.unwrap_or(0) };
    let reply = call.monitor()?.cluster()?.ask(Request::Output(query))?;
    // A piece may end in the middle of a character, so an attempt's pieces are joined first.
    let pieces = reply.output.chunk_by(|a, b| a.attempt == b.attempt).map(|run| {
        let bytes: Vec<_> = run.iter().flat_map(|piece| &piece.text).copied().collect();
        PieceJson { attempt: run[0].attempt.number, text: String::from_utf8_lossy(&bytes).into() }
    });
    Ok(OutputJson { cursor: reply.cursor.to_string(), pieces: pieces.collect() })
}
