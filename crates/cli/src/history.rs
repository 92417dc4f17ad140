//! `parhive history`

use parhive_client::cluster::With;
use parhive_client::tables::{self, exact_time};
use parhive_core::model::{Seat, State, TaskId, TaskStatus, Time};
use parhive_core::{Result, stall, units};
use parhive_wire::message::cluster::{Request, Target};
use serde_json::json;

use crate::selection::{Selection, parse_target};
use crate::terminal;

/// List every attempt of a job's tasks, with its node and its outcome
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[arg(value_name = "JOB[.TASK]", value_parser = parse_target)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Row {
    task: TaskId,
    /// 0 for a task that has not run.
    number: u32,
    seat: Seat,
    times: [Time; 2],
    outcome: &'static str,
    message: String,
}

fn rows(TaskStatus { id: task, progress: it, .. }: TaskStatus) -> Vec<Row> {
    let outcome = match it.error.as_ref().map(|failure| &failure.error) {
        None if it.state() == State::Finished => "succeeded",
        None => it.state().name(),
        Some(error) if error.is("task:cancelled") => "cancelled",
        Some(error) if error.is("task:workerLost") => "lost",
        Some(_) => "failed",
    };
    let has_run = it.started != 0;
    let latest = Row {
        task,
        number: if has_run { it.attempts } else { 0 },
        seat: it.seat.filter(|_| has_run).unwrap_or_default(),
        times: [it.started, it.finished],
        outcome,
        message: it.error.map(|it| it.error.message).unwrap_or_default(),
    };
    let earlier = it.earlier.into_iter().map(|it| Row {
        task,
        number: it.number,
        seat: it.seat,
        times: [it.started, it.finished],
        outcome: if it.loss.is_some() { "lost" } else { "returned" },
        message: it.loss.unwrap_or("its node gave it back".into()),
    });
    earlier.chain([latest]).collect()
}

pub fn run(Arguments { selection, target: Target { job, task }, json }: Arguments) -> Result<()> {
    let cluster = selection.open()?;
    let tasks = match task {
        Some(task) => vec![cluster.task(job, task, With::Nothing)?],
        None => cluster.tasks(job, With::Nothing).collect::<Result<_>>()?,
    };
    let all = tasks.into_iter().flat_map(rows);
    if json {
        let known = |text: String| Some(text).filter(|it| !it.is_empty());
        let record = |it: Row| {
            json!({
                "task": it.task, "attempt": Some(it.number).filter(|&it| it > 0),
                "node": known(it.seat.node), "worker": known(it.seat.worker),
                "started": exact_time(it.times[0]), "finished": exact_time(it.times[1]),
                "outcome": it.outcome, "message": known(it.message),
            })
        };
        terminal::print_json(&all.map(record).collect());
        return Ok(());
    }
    let line = |Row { task, number, seat, times: [started, finished], outcome, message }| {
        let number = Some(number).filter(|&it| it > 0).map(|it| it.to_string()).unwrap_or_default();
        let length = tables::running_time(started, finished).map(units::brief).unwrap_or_default();
        [
            format!("{job}.{task}"),
            number,
            seat.node,
            seat.worker,
            tables::time(started),
            length,
            outcome.into(),
            message,
        ]
    };
    let head = ["Task", "Attempt", "Node", "Worker", "Started", "Time", "Outcome", "Why"];
    terminal::print(tables::table(head, all.map(line)));
    let about =
        task.map_or(stall::WARNING.into(), |task| format!("{}task {task} ", stall::WARNING));
    for note in
        cluster.ask(Request::Log(job))?.notes.iter().filter(|it| it.text.starts_with(&about))
    {
        terminal::print(format!(
            "\n{} {}\n",
            tables::time(note.time),
            terminal::harmless(&note.text)
        ));
    }
    Ok(())
}
