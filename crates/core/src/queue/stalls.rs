//! Finds the tasks that run far longer than their job's others.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::nodes::RunningAttempt;
use super::{Effect, Queue};
use crate::model::{JobId, JobKind, Time, WorkerSample};
use crate::{Result, stall};

fn since(time: Time, now: Time) -> Duration {
    Duration::from_micros(now.saturating_sub(time))
}

impl Queue {
    /// For jobs whose submitter had no `PARHIVE_STALL_SECONDS`.
    pub fn set_stall_seconds(&mut self, seconds: Option<f64>) {
        self.stall_seconds = seconds;
    }

    /// Each running job's stall threshold, and the median time of its tasks. Pools are left out,
    /// since a pool's client watches its own workers.
    fn stall_limits(&self, now: Time) -> BTreeMap<JobId, (Duration, Option<Duration>)> {
        let mut ages = BTreeMap::<JobId, Vec<Duration>>::new();
        for (attempt, running) in self.nodes.values().flat_map(|node| &node.running) {
            ages.entry(attempt.job).or_default().push(since(running.started, now));
        }
        let yardstick = |(id, ages): (JobId, Vec<Duration>)| {
            let job = self
                .jobs
                .get(&id)
                .filter(|it| matches!(it.progress.kind(), JobKind::Independent | JobKind::Spmd))?;
            let seconds = job.progress.submitter.stall_seconds.or(self.stall_seconds);
            Some((id, (stall::threshold(seconds), job.durations.median(ages.into_iter()))))
        };
        ages.into_iter().filter_map(yardstick).collect()
    }

    /// The nodes that may have a stalled task. Pass their workers' samples to
    /// [`Self::check_for_stall`].
    pub fn nodes_to_inspect(&mut self, now: Time) -> BTreeSet<String> {
        self.stall_limits = self.stall_limits(now);
        let is_suspect = |job, it: &RunningAttempt| {
            self.stall_limits.get(&job).filter(|_| !it.is_reported).is_some_and(
                |&(threshold, median)| {
                    // Attempts that are not overdue are inspected now and then too, since a signal
                    // may have stopped them.
                    stall::is_overdue(since(it.started, now), threshold, median)
                        || since(it.last_inspected, now) > threshold
                },
            )
        };
        let nodes = self.nodes.iter().filter(|(_, node)| node.is_connected);
        let nodes =
            nodes.filter(|(_, node)| node.running.iter().any(|(at, it)| is_suspect(at.job, it)));
        nodes.map(|(name, _)| name.clone()).collect()
    }

    /// Adds a warning to the job's log if the attempt has stalled. Each attempt gets at most one.
    pub fn check_for_stall(&mut self, node: &str, sample: &WorkerSample, now: Time) -> Option<()> {
        let attempt = sample.attempt?;
        let running = self
            .nodes
            .get_mut(node)?
            .running
            .get_mut(&attempt)
            .filter(|running| !running.is_reported)?;
        let &(threshold, median) = self.stall_limits.get(&attempt.job)?;
        if sample.age() > threshold {
            running.last_inspected = now;
        }
        let what = format!("{}of job {}", stall::task_prefix(attempt.task), attempt.job);
        let job = self.jobs.get_mut(&attempt.job)?;
        let warning = if job.progress.kind() == JobKind::Spmd {
            job.waiting_workers.check(&what, (attempt.task, job.tasks.len()), sample, threshold)
        } else {
            stall::warning(&what, sample, threshold, median)
        };
        let text = stall::WARNING.to_owned() + &warning?;
        running.is_reported = true;
        self.warn(attempt.job, text).ok()
    }

    /// Adds a line to the job's log, and signals clients that wait for the job to read it.
    pub fn warn(&mut self, id: JobId, text: String) -> Result<()> {
        self.change_job(id, |job, effects| {
            job.warnings = job.warnings.wrapping_add(1);
            effects.push(Effect::Note { job: id, text });
            Ok(())
        })
    }
}
