//! `validate`, with the stages that run Octave code on every worker: a job, a pool and an spmd
//! block.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parhive_config::machine;
use parhive_core::model::{JobSpec, Needs, SchedulerKind, State, TaskOptions};
use parhive_core::{ErrorId, Result, units};
use parhive_interp::interpreter::{Source, octave};
use parhive_interp::object::Object;
use parhive_interp::value::{MAX_WORKERS, Value, choose, pairs};
use parhive_jobs::With;
use parhive_pool::{Pool, PoolOptions, callbacks};
use parhive_report::doctor::{FIRST_STATUS, Report, Stage, WORKING_STAGES, sizing};

use crate::clusters::any_cluster::Venue;
use crate::clusters::job_cluster::Home;
use crate::clusters::scheduler::Scheduler;
use crate::common::handle::Handle;
use crate::futures::parfeval;
use crate::jobs::create::new_job;
use crate::jobs::job::Job;
use crate::jobs::submit::{rehearse, submit};
use crate::jobs::task_function::Callee;
use crate::pools::start::open_pool;

const QUESTION: &str = "@() sum (1:100)";
const ANSWER: f64 = 5050.0;
/// How many workers are asked of a scheduler.
const SAMPLE: usize = 2;

struct Terms {
    /// What the cluster should have in all.
    workers: Option<usize>,
    patience: Duration,
}

/// The workers that should answer.
struct Roll {
    /// The idle ones of each node.
    nodes: Vec<(String, usize)>,
    /// Those that run others' work, or are drained.
    excused: usize,
    expected: usize,
}

fn roll(venue: &Venue, terms: &Terms) -> Result<Roll> {
    let (mut nodes, mut excused) = (Vec::new(), 0);
    match venue {
        Venue::Local(it) => {
            nodes.push((machine::host_name(), it.get("NumWorkers")?.as_workers("NumWorkers")?))
        }
        Venue::Scheduler(it) => {
            let wanted = terms.workers.map_or((1, SAMPLE), |count| (count, count));
            let sample = if it.site().kind() == SchedulerKind::Allocation {
                terms.workers.map(|_| wanted)
            } else {
                Some(wanted)
            };
            nodes.push((String::new(), it.size(sample, it.site().threads, 0)?));
        }
        Venue::Manager(it) => {
            for node in it.clone().home()?.cluster.status()?.nodes {
                let idle = node
                    .workers
                    .iter()
                    .filter(|it| it.running.is_none() && !node.is_draining)
                    .count();
                excused += node.workers.len() - idle;
                nodes.extend((idle > 0).then_some((node.name, idle)));
            }
        }
    }
    let listed = nodes.iter().map(|node| node.1).sum();
    Ok(Roll {
        expected: terms.workers.map_or(listed, |all| all.saturating_sub(excused)),
        nodes,
        excused,
    })
}

impl Roll {
    fn stage(&self, answered: usize, mut failures: Vec<String>) -> Stage {
        let excused = Some(self.excused)
            .filter(|&it| it > 0)
            .map(|it| format!(" ({it} more are busy or drained)"));
        if failures.is_empty() && answered != self.expected {
            failures.push("Compare 'parhive nodes' with the machines that you expect, and start what is missing.".into());
        } else if failures.is_empty() && answered == 0 {
            failures.push("No worker is free to be tested. Try again once one is.".into());
        }
        let expected = units::count(self.expected, "worker");
        Stage {
            failures,
            ..Stage::of(format!(
                "{expected} expected, {answered} answered{}",
                excused.unwrap_or_default()
            ))
        }
    }
}

fn is_right(outputs: &Value) -> Result<bool> {
    Ok(octave()?.host.inspect(&outputs.item(0))?.number() == Some(ANSWER))
}

/// It is deleted however the stage ends.
struct Trial(Arc<Job>);

impl Drop for Trial {
    fn drop(&mut self) {
        self.0.delete().ok();
    }
}

impl Trial {
    /// Its tasks start together, so each has a worker of its own. A scheduler chooses the `node`.
    fn new(home: &Home, node: &str, workers: usize) -> Result<Self> {
        let nodes = [node.into()].into_iter().filter(|_| !node.is_empty()).collect();
        let needs = Needs { least_workers: workers as u32, nodes, ..Needs::default() };
        let trial = Self(new_job(
            home,
            JobSpec { name: "validate".into(), needs, ..JobSpec::default() },
            Vec::new(),
        )?);
        let callee = Callee::store(&trial.0, &QUESTION.into(), Source::Text(QUESTION.as_bytes()))?;
        let pattern = TaskOptions { outputs: 1, max_retries: 0, ..TaskOptions::labelled("") };
        let task = callee.task(&trial.0, Source::Cell(&[]), &pattern)?;
        home.cluster.add_tasks(trial.0.id, std::iter::repeat_n(Ok(task), workers))?;
        Ok(trial)
    }

    /// How many workers have answered, and what went wrong with the others.
    fn outcome(&self, deadline: Instant) -> Result<(usize, BTreeSet<String>)> {
        let (Job { home, id }, mut answered, mut troubles) =
            (&*self.0, BTreeSet::new(), BTreeSet::new());
        home.cluster.wait(
            (self.0.target(), State::Finished),
            Some(deadline),
            Duration::from_secs(1),
            |_| Ok(()),
        )?;
        for task in home.cluster.tasks(*id, With::Results) {
            let task = task?;
            let result =
                task.result.map(|it| Value::encoded(home.cluster.load(*id, it)?)).transpose()?;
            match (task.progress.error, result) {
                (Some(failure), _) => troubles.insert(failure.error.message),
                (None, Some(outputs)) if is_right(&outputs)? => answered.insert(task.progress.seat.map(|it| it.worker)),
                (None, Some(_)) => troubles.insert("a worker has given a wrong answer. Reinstall its Octave.".into()),
                (None, None) => troubles.insert(self.0.status()?.reason().unwrap_or_else(|| {
                    "a task has not ended in time. Look at it with 'parhive top', or allow a longer Timeout.".into()
                })),
            };
        }
        Ok((answered.len(), troubles))
    }
}

fn job_stage(home: &Home, roll: &Roll, patience: Duration) -> Result<Stage> {
    let trials = roll.nodes.iter().map(|(node, workers)| {
        Trial::new(home, node, *workers).and_then(|trial| submit(&trial.0).map(|()| trial))
    });
    let (trials, deadline) = (trials.collect::<Result<Vec<_>>>()?, Instant::now() + patience);
    let (mut answered, mut failures) = (0, Vec::new());
    for (trial, (node, workers)) in trials.iter().zip(&roll.nodes) {
        let (count, troubles) = trial.outcome(deadline)?;
        answered += count;
        let place = if node.is_empty() { "In its allocation".into() } else { format!("On {node}") };
        failures.extend(
            troubles.first().map(|why| format!("{place}, {count} of {workers} answered: {why}")),
        );
    }
    Ok(roll.stage(answered, failures))
}

/// The scheduler's commands answer, and its settings make a command.
fn scheduler_stage(cluster: &Value) -> Result<Stage> {
    let trial = Trial::new(&Home::require(cluster)?, "", 1)?;
    let rehearsed = rehearse(&trial.0.clone().into())?;
    let command = rehearsed.items().last().and_then(Value::text).unwrap_or_default();
    let program = command.split(' ').next().unwrap_or_default();
    let host = trial.0.home.parent.get("Host")?.as_text("Host")?;
    Ok(Stage::of(format!("jobs go to {program} on {host}")))
}

/// Each worker hears from its neighbour, and all add up who has.
fn spmd_stage(pool: &Arc<Pool>, roll: &Roll) -> Result<Stage> {
    Ok(
        match octave()?.host.invoke(
            &"parhive.internal.ring".into(),
            &[Handle::value(pool.clone())],
            1,
        )? {
            Ok(outputs) => roll.stage(
                octave()?.host.inspect(&outputs.item(0))?.number().unwrap_or_default() as usize,
                Vec::new(),
            ),
            Err(failure) => roll.stage(0, vec![failure.error.message]),
        },
    )
}

fn pool_stages(report: &mut Report, venue: &Venue, roll: &Roll, patience: Duration) -> Result<()> {
    let listed: usize = roll.nodes.iter().map(|node| node.1).sum();
    let roll = Roll {
        expected: roll.expected.saturating_sub(listed.saturating_sub(MAX_WORKERS)),
        nodes: Vec::new(),
        ..*roll
    };
    if listed == 0 {
        return report.add("Pool", Ok(roll.stage(0, Vec::new())));
    }
    let options = PoolOptions {
        patience: Some(patience),
        follows_profile: false,
        follows_client_path: false,
        ..PoolOptions::new(f64::INFINITY)
    };
    let pool = match open_pool(venue, Some((1, listed.min(MAX_WORKERS))), None, options) {
        Err(error) if !error.is(ErrorId::Interrupted) => {
            return report.add("Pool", Ok(roll.stage(0, vec![error.message])));
        }
        opened => opened?,
    };
    let ask = || {
        let future = parfeval::text_on_all(&pool, QUESTION)?;
        callbacks::wait_until(Some(Instant::now() + patience), || {
            Ok(future.progress().state.is_over())
        })?;
        let (rows, error) = {
            let it = future.progress();
            (it.rows.clone(), it.error.clone())
        };
        let right = rows.iter().filter(|row| !row.is_empty() && is_right(row) == Ok(true)).count();
        let late = (right < rows.len())
            .then(|| "A worker has not answered in time. Look at it with: parhive top".into());
        Ok(roll.stage(right, error.map(|it| it.error.message).or(late).into_iter().collect()))
    };
    let stages = report.add("Pool", ask()).and_then(|()| match report.failed.contains(&"Pool") {
        // A worker that does not answer would hold the block up.
        true => Ok(()),
        false => report.add("Spmd", spmd_stage(&pool, &roll)),
    });
    pool.close();
    stages
}

/// `validate(cluster, options...)`. `parhive doctor` has checked the network itself.
pub fn validate(cluster: &Value, options: &[Value], checks_network: bool) -> Result<Report> {
    let Some(venue) = Venue::of(cluster) else {
        return cluster.wrong("The cluster", "one cluster, as from parcluster");
    };
    let site = cluster.object::<Scheduler>().map(|it| it.site());
    let is_allocation = site.as_ref().is_some_and(|it| it.kind() == SchedulerKind::Allocation);
    // A scheduler's queue takes its time.
    let patience = Duration::from_secs(if site.is_some() && !is_allocation { 300 } else { 30 });
    let (mut terms, mut report) = (Terms { workers: None, patience }, Report::new(octave()?.host));
    for (name, value) in pairs(options)? {
        match choose(
            ErrorId::UnknownOption,
            &name,
            &["NumWorkers", "Timeout", "Json"][..if checks_network { 2 } else { 3 }],
        )? {
            "Json" => report.is_for_programs = true,
            it @ "NumWorkers" => terms.workers = Some(value.as_whole(it, 1, i32::MAX)? as usize),
            it => terms.patience = Duration::from_secs(value.as_whole(it, 1, i32::MAX)? as u64),
        }
    }
    match &venue {
        Venue::Scheduler(_) if is_allocation => {}
        Venue::Scheduler(_) => {
            report.add("Scheduler", scheduler_stage(cluster))?;
            if !report.failed.is_empty() {
                return Ok(report);
            }
        }
        Venue::Manager(_) if !checks_network => {}
        Venue::Manager(it) if report.check_network(&it.clone().home()?.cluster, it.access())? => {}
        Venue::Manager(_) => return Ok(report),
        Venue::Local(it) => {
            let (workers, cores, memory) = (
                it.get("NumWorkers")?.as_workers("NumWorkers")?,
                machine::cores(),
                machine::memory(),
            );
            let flags = sizing("This machine", workers, cores, memory, |count| {
                format!("Set NumWorkers to {count}.")
            });
            let summary = format!("{} and {}", units::count(cores, "core"), units::size(memory));
            report.add("Machine", Ok(Stage { flags, ..Stage::of(summary) }))?;
        }
    }
    let roll = || roll(&venue, &terms);
    if !is_allocation {
        report.add(
            "Job",
            roll().and_then(|it| job_stage(&Home::require(cluster)?, &it, terms.patience)),
        )?;
    }
    // No pool opens through ssh.
    if site.is_some_and(|it| !it.cluster_host.is_empty()) {
        return Ok(report);
    }
    if let Err(error) = roll().and_then(|it| pool_stages(&mut report, &venue, &it, terms.patience))
    {
        report.add("Pool", Err(error))?;
    }
    Ok(report)
}

/// For `parhive doctor`, which reads it as Octave's exit status.
pub fn exit_status(report: Report) -> Value {
    let failed = WORKING_STAGES.iter().enumerate().filter(|(_, it)| report.failed.contains(it));
    (FIRST_STATUS as usize + failed.map(|(bit, _)| 1 << bit).sum::<usize>()).into()
}
