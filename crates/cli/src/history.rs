//! `parhive history`

use parhive_core::{Result, stall, units};
use parhive_jobs::TaskParts;
use parhive_protocol::cluster::{Request, Target};
use parhive_report::attempts::{self, AttemptSummary};
use parhive_report::records::AttemptJson;
use parhive_report::tables;

use crate::selection::{ClusterArgs, parse_target};
use crate::terminal;

/// List every attempt of a job's tasks, with its node and its outcome
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    #[arg(value_name = "JOB[.TASK]", value_parser = parse_target)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { selection, target: Target { job, task }, json }: Arguments) -> Result<()> {
    let cluster = selection.open()?;
    let tasks = match task {
        Some(task) => vec![cluster.task(job, task, TaskParts::Nothing)?],
        None => cluster.tasks(job, TaskParts::Nothing).collect::<Result<_>>()?,
    };
    let all = tasks.into_iter().flat_map(|task| attempts::of_task(task.id, task.progress));
    if json {
        terminal::print_json_array(all.map(AttemptJson::new));
        return Ok(());
    }
    let line = |AttemptSummary {
                    task,
                    number,
                    location,
                    times: [started, finished],
                    outcome,
                    message,
                }| {
        let number = Some(number).filter(|&it| it > 0).map(|it| it.to_string()).unwrap_or_default();
        let length = tables::running_time(started, finished).map(units::brief).unwrap_or_default();
        [
            format!("{job}.{task}"),
            number,
            location.node,
            location.worker,
            parhive_interp::dates::local_time(started),
            length,
            outcome.into(),
            message,
        ]
    };
    let head = ["Task", "Attempt", "Node", "Worker", "Started", "Time", "Outcome", "Why"];
    terminal::print(tables::table(head, all.map(line)));
    let about = stall::WARNING.to_owned() + &task.map(stall::task_prefix).unwrap_or_default();
    for note in cluster.ask(Request::Log(job))?.log.iter().filter(|it| it.text.starts_with(&about))
    {
        terminal::print(format!(
            "\n{} {}\n",
            parhive_interp::dates::local_time(note.time),
            terminal::without_controls(&note.text)
        ));
    }
    Ok(())
}
