//! Which task starts where.

use std::ops::Bound::{Excluded, Unbounded};

use super::job::Job;
use super::{Effect, Queue};
use crate::model::{Attempt, JobId, JobKind, Time};
use crate::units;

/// What a job that starts on several workers at once can do now.
enum Prospect {
    Starts,
    /// Enough workers will come free, so later jobs must leave them alone.
    Gathers,
    /// It would hold later jobs up for as long as some pool stays open.
    StandsAside,
}

impl Queue {
    /// Starts all that can start. Successive tasks go to different nodes.
    pub fn place(&mut self, now: Time) {
        let mut passed = Unbounded;
        while !self.paused
            && !self.open.is_empty()
            && let Some(&place @ (.., id)) = self.line.range((passed, Unbounded)).next()
        {
            match self.jobs.get(&id).and_then(|job| self.prospect(job)) {
                None => _ = self.place_task(id, now),
                Some(Prospect::Starts) => self.place_together(id, now),
                Some(Prospect::Gathers) => return,
                Some(Prospect::StandsAside) => passed = Excluded(place),
            }
        }
    }

    fn place_task(&mut self, id: JobId, now: Time) -> Option<()> {
        let job = self.jobs.get(&id)?;
        let task = *job.waiting.first()?;
        let numbers = job.tasks.get(&task)?.attempts + 1..;
        let mut attempts = numbers.map(|number| Attempt { job: id, task, number });
        let lost_on = job.nodes.get(&task);
        let turn = self.open.iter().position(|node| Some(node) != lost_on).unwrap_or(0);
        let node = self.open.remove(turn)?;
        self.open.push_back(node.clone());
        let host = self.nodes.get(&node)?;
        let attempt = attempts.find(|attempt| !host.stale.contains(attempt))?;
        let worker = host.free.last()?.clone();
        self.occupy(&node, worker.clone(), attempt, now);
        self.effects.push(Effect::Start { node, worker, attempt });
        Some(())
    }

    /// The tasks that get no worker now were only wished for.
    fn place_together(&mut self, id: JobId, now: Time) {
        while self.place_task(id, now).is_some() {}
        _ = self.change_job(id, |job, effects| {
            for task in job.waiting.clone() {
                job.remove(task);
                effects.push(Effect::DropTask { job: id, task });
            }
            Ok(())
        });
    }

    /// `None` if its tasks start one by one.
    fn prospect(&self, job: &Job) -> Option<Prospect> {
        let least = job.gang()?;
        Some(match () {
            () if self.free_workers() >= least => Prospect::Starts,
            () if self.workers() >= least + self.workers_of_pools().len() => Prospect::Gathers,
            () => Prospect::StandsAside,
        })
    }

    fn workers(&self) -> usize {
        self.nodes.values().filter(|node| node.is_connected).map(|node| node.workers.len()).sum()
    }

    fn free_workers(&self) -> usize {
        self.open.iter().filter_map(|name| self.nodes.get(name)).map(|node| node.free.len()).sum()
    }

    /// The job of each worker that an interactive pool holds.
    fn workers_of_pools(&self) -> Vec<JobId> {
        let connected = self.nodes.values().filter(|node| node.is_connected);
        let jobs = connected.flat_map(|node| node.running.keys()).map(|attempt| attempt.job);
        jobs.filter(|job| self.job(*job).is_ok_and(|it| it.progress.kind() == JobKind::Pool))
            .collect()
    }

    /// What keeps a job from advancing, other than its turn.
    pub fn obstacle(&self, job: JobId) -> Option<String> {
        let job = self.jobs.get(&job).filter(|job| job.progress.state().is_active())?;
        if job.counts.running > 0 {
            return None;
        } else if self.paused {
            return Some("the queue is paused. Call resume, or run: parhive resume".into());
        }
        let (least, workers) = (job.gang().unwrap_or(1), self.workers());
        if workers == 0 {
            return Some("the cluster has no worker. Add some: parhive node start".into());
        }
        let (needs, mut pools) = (units::count(least, "worker"), self.workers_of_pools());
        let held = pools.len();
        pools.sort();
        pools.dedup();
        match pools.first() {
            _ if workers < least => Some(format!(
                "it needs {needs} at once, and the cluster has {workers}. Ask for fewer."
            )),
            Some(first) if workers < least + held => Some(format!(
                "it needs {needs}, and open pools hold {held} of the {workers}. Close one, or run: \
                 parhive cancel {first}"
            )),
            _ => job.gang().map(|_| {
                format!(
                    "it needs {needs} at once, and running tasks leave {} free.",
                    self.free_workers()
                )
            }),
        }
    }
}
