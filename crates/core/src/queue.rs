//! The queue, placement and retries, as a state machine: an event and the time go in, and effects
//! come out. A job manager runs one, and so does the runner of each job folder.
//!
//! The caller must store the effects that save before it carries out those that send.

mod attempts;
mod invariants;
mod job;
mod jobs;
mod nodes;
mod order;
mod placement;
#[cfg(test)]
mod simulator;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use job::{cancellation, no_such_job, no_such_task, no_tasks, number_tasks};
pub use nodes::{Arrival, Node};

use crate::Result;
use crate::model::{Attempt, Blob, Counts, JobId, JobProgress, State, TaskId, TaskProgress};
use job::Job;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    SaveJob(JobProgress),
    SaveTask {
        job: JobId,
        task: TaskId,
        progress: TaskProgress,
        result: Option<Blob>,
    },
    DropTask {
        job: JobId,
        task: TaskId,
    },
    /// A line for the job's log.
    Note {
        job: JobId,
        text: String,
    },
    Start {
        node: String,
        worker: String,
        attempt: Attempt,
    },
    Stop {
        node: String,
        attempt: Attempt,
    },
    /// The node may end the job's workers and remove its files.
    Release {
        node: String,
        job: JobId,
    },
}

#[derive(Default)]
pub struct Queue {
    jobs: BTreeMap<JobId, Job>,
    /// The places of the submitted jobs that have a task to start.
    line: BTreeSet<(std::cmp::Reverse<i32>, i64, JobId)>,
    nodes: BTreeMap<String, Node>,
    /// The connected nodes with a free worker, in the order of their turns.
    open: VecDeque<String>,
    /// The least and greatest rank given so far.
    ranks: (i64, i64),
    paused: bool,
    effects: Vec<Effect>,
}

impl Queue {
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Running tasks go on, and no other starts.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn job_ids(&self) -> impl Iterator<Item = JobId> {
        self.jobs.keys().copied()
    }

    pub fn progress(&self, job: JobId) -> Result<(&JobProgress, Counts)> {
        self.job(job).map(|job| (&job.progress, job.counts))
    }

    pub fn task_ids(&self, job: JobId) -> Result<Vec<TaskId>> {
        Ok(self.job(job)?.tasks.keys().copied().collect())
    }

    pub fn task_state(&self, job: JobId, task: TaskId) -> Result<State> {
        Ok(self.job(job)?.task(task)?.state)
    }

    /// The nodes that run tasks of the job.
    pub fn nodes_of(&self, job: JobId) -> Result<BTreeSet<&String>> {
        let job = self.job(job)?;
        let runs = |task| job.tasks.get(task).is_some_and(|it| it.state == State::Running);
        Ok(job.nodes.iter().filter(|(task, _)| runs(*task)).map(|(_, node)| node).collect())
    }

    pub fn nodes(&self) -> &BTreeMap<String, Node> {
        &self.nodes
    }

    fn job(&self, id: JobId) -> Result<&Job> {
        self.jobs.get(&id).ok_or_else(|| no_such_job(id))
    }

    /// Changes a job, and keeps its place in the line true.
    fn change_job<T>(
        &mut self,
        id: JobId,
        change: impl FnOnce(&mut Job, &mut Vec<Effect>) -> Result<T>,
    ) -> Result<T> {
        let job = self.jobs.get_mut(&id).ok_or_else(|| no_such_job(id))?;
        let before = job.place_in_line();
        let outcome = change(job, &mut self.effects);
        if let after = job.place_in_line()
            && after != before
        {
            before.inspect(|place| _ = self.line.remove(place));
            self.line.extend(after);
        }
        outcome
    }
}
