//! A user has a job's failed tasks run again.

use super::{Effect, Queue};
use crate::model::{JobId, PastAttempt, State, TaskId, TaskProgress, Time};
use crate::{Result, units};

impl Queue {
    /// Returns the failed tasks, each of which must then go to [`Self::retry_task`].
    pub fn begin_retry(&mut self, id: JobId, user: &str) -> Result<Vec<TaskId>> {
        let rank = self.last_rank();
        self.change_job(id, |job, effects| {
            job.progress.require_retryable(&job.counts)?;
            let text = format!("{user} retries {}", units::count(job.counts.failed, "task"));
            effects.push(Effect::Note { job: id, text });
            (job.progress.finished, job.progress.error, job.progress.rank) = (0, None, rank);
            let state = job.progress.state();
            job.enter(if state.is_over() { State::Queued } else { state }, effects);
            Ok(job.tasks.iter().filter(|(_, it)| it.has_error).map(|(&task, _)| task).collect())
        })
    }

    /// `last` is the task's stored progress, since the queue does not keep how it ended.
    pub fn retry_task(
        &mut self,
        id: JobId,
        task: TaskId,
        last: TaskProgress,
        now: Time,
    ) -> Result<()> {
        self.change_job(id, |job, effects| {
            let TaskProgress {
                attempts: number,
                location,
                started,
                finished,
                error,
                past_attempts: earlier,
                ..
            } = last;
            job.past_attempts.insert(task, earlier);
            if let Some(location) = location.filter(|_| started != 0) {
                let failure = error.map(|failure| failure.error);
                job.record_attempt(
                    task,
                    PastAttempt { number, location, started, finished, loss: None, failure },
                );
            }
            let fresh = TaskProgress { failures: 0, ..job.task(task)?.progress(State::Pending) };
            job.advance(task, fresh, None, now, effects)
        })
    }
}
