//! Which task starts where.

use super::{Effect, Queue};
use crate::model::{Attempt, JobId, Time};

impl Queue {
    /// Starts all that can start. Successive tasks go to different nodes.
    pub fn place(&mut self, now: Time) {
        while !self.paused && self.place_one(now).is_some() {}
    }

    fn place_one(&mut self, now: Time) -> Option<()> {
        let job = self.jobs.get(&self.line.first()?.2)?;
        let task = *job.waiting.first()?;
        let numbers = job.tasks.get(&task)?.attempts + 1..;
        let mut attempts = numbers.map(|number| Attempt { job: job.progress.id, task, number });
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

    /// What keeps a job from advancing, other than its turn.
    pub fn obstacle(&self, job: JobId) -> Option<String> {
        let job = self.jobs.get(&job).filter(|job| job.progress.state().is_active())?;
        if job.counts.running > 0 {
            return None;
        } else if self.paused {
            return Some("the queue is paused. Call resume, or run: parhive resume".into());
        }
        let has_workers = self.nodes.values().any(|n| n.is_connected && !n.workers.is_empty());
        (!has_workers).then(|| "the cluster has no worker. Add some: parhive node start".into())
    }
}
