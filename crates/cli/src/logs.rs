//! `parhive logs`

use std::collections::BTreeMap;
use std::time::Duration;

use parhive_core::Result;
use parhive_core::model::{Attempt, State, TaskId};
use parhive_jobs::Cluster;
use parhive_protocol::cluster::Target;
use parhive_report::tables;

use crate::selection::{ClusterArgs, parse_target};
use crate::terminal;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// Print what a job or a task has printed; in a job of several, each line has its task's number
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    #[arg(value_name = "JOB[.TASK]", value_parser = parse_target)]
    target: Target,
    /// Go on printing until it has finished
    #[arg(long, short)]
    follow: bool,
    /// Print what happened to the job instead, as getDebugLog does
    #[arg(long, conflicts_with = "follow")]
    debug: bool,
}

pub fn run(Arguments { selection, target, follow, debug }: Arguments) -> Result<()> {
    let cluster = selection.open()?;
    if debug {
        return tables::log(&cluster, target.job).map(terminal::print);
    }
    let is_labelled = target.task.is_none() && cluster.job(target.job)?.counts.total() > 1;
    if follow {
        return follow_output(&cluster, target, is_labelled);
    }
    for (task, text) in cluster.diaries(target)? {
        terminal::print(if is_labelled { labelled(task, &text) } else { text });
    }
    Ok(())
}

fn labelled(task: TaskId, text: &[u8]) -> Vec<u8> {
    let label = format!("[{task}] ");
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines
        .flat_map(|line| {
            [label.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat()
        })
        .collect()
}

fn follow_output(cluster: &Cluster, target: Target, is_labelled: bool) -> Result<()> {
    let (mut cursor, mut unfinished) = (0, BTreeMap::<Attempt, Vec<u8>>::new());
    cluster.wait((target, State::Finished), None, FOLLOW_INTERVAL, |_| {
        cluster.read_output(target, &mut cursor, |mut piece| {
            if !is_labelled {
                return terminal::print(piece.text);
            }
            let mut lines = unfinished.remove(&piece.attempt).unwrap_or_default();
            let end =
                piece.text.iter().rposition(|&byte| byte == b'\n').map(|end| lines.len() + end + 1);
            lines.append(&mut piece.text);
            let rest =
                if let Some(end) = end { lines.split_off(end) } else { std::mem::take(&mut lines) };
            terminal::print(labelled(piece.attempt.task, &lines));
            unfinished.extend((!rest.is_empty()).then_some((piece.attempt, rest)));
        })
    })?;
    unfinished.iter().for_each(|(attempt, rest)| terminal::print(labelled(attempt.task, rest)));
    Ok(())
}
