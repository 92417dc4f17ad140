//! How an attempt begins and ends.

use super::nodes::RunningAttempt;
use super::{Effect, Queue};
use crate::model::{
    Attempt, JobKind, Outcome, PastAttempt, State, TaskProgress, Time, Verdict, WorkerLocation,
};
use crate::units;

impl Queue {
    pub(super) fn begin_attempt(
        &mut self,
        node: &str,
        worker: String,
        attempt: Attempt,
        now: Time,
    ) {
        let running = self.running_attempt(attempt.job, worker.clone(), now);
        let location = self.change_node(node, |host| {
            match host.free.iter().rposition(|free| *free == worker) {
                Some(k) => _ = host.free.remove(k),
                None => host.may_share_workers = true,
            }
            host.add_attempt(attempt, running);
            host.location(node, worker)
        });
        // The callers have found the task waiting.
        _ = self.change_job(attempt.job, |job, effects| {
            let begun = job.task(attempt.task)?.progress(State::Running);
            let progress =
                TaskProgress { attempts: attempt.number, location, started: now, ..begun };
            job.advance(attempt.task, progress, None, now, effects)
        });
    }

    /// Frees the attempt's worker, and returns where and since when it ran.
    pub(super) fn free_worker(
        &mut self,
        node: &str,
        attempt: Attempt,
    ) -> Option<(WorkerLocation, Time)> {
        self.change_node(node, |host| {
            let RunningAttempt { worker, started, .. } = host.remove_attempt(attempt)?;
            host.may_share_workers &= !host.running.is_empty();
            let is_idle = !host.may_share_workers
                || host.running.values().all(|other| other.worker != worker);
            if is_idle && host.workers.contains(&worker) {
                host.free.push(worker.clone());
            }
            Some((host.location(node, worker), started))
        })?
    }

    /// A report of an attempt that the node is not believed to run is stale, and is dropped.
    pub fn attempt_ended(&mut self, node: &str, outcome: Outcome, now: Time) {
        let verdict = outcome.verdict();
        let Outcome { attempt, result, mut error, microseconds, process_id: process, .. } = outcome;
        let Some((location, started)) = self.free_worker(node, attempt) else { return };
        // A running attempt's job and task exist.
        _ = self.change_job(attempt.job, |job, effects| {
            let mut task = job.task(attempt.task)?;
            let mut note = |what: &str| {
                let text = format!("{attempt}, on {}: {what}", location.worker);
                effects.push(Effect::Note { job: attempt.job, text });
            };
            task.failures += u32::from(verdict == Verdict::Lost);
            let is_alone = job.progress.kind() != JobKind::Spmd;
            let runs_again = is_alone
                && (verdict == Verdict::Returned
                    || verdict == Verdict::Lost && task.failures <= task.max_retries);
            let loss = error.as_ref().filter(|_| verdict == Verdict::Lost);
            let loss =
                loss.and_then(|failure| failure.error.message.lines().next()).map(String::from);
            match (verdict, &mut error) {
                (Verdict::Returned | Verdict::Lost, _) if !is_alone => {
                    let cause = error
                        .map_or("its node took its worker back.".into(), |it| it.error.message);
                    note(&cause);
                    let message = format!(
                        "{cause}\nOne task of an spmd job cannot run again alone. Submit a copy \
                         of the job from recreate."
                    );
                    error = Some(crate::Error::new(crate::ErrorId::TaskWorkerLost, message).into());
                }
                (Verdict::Returned, _) => note("given back by its node"),
                (Verdict::Lost, Some(lost)) => {
                    note(&lost.error.message);
                    lost.error.message = format!(
                        "the task lost its worker {}, and its MaximumRetries is {}. See \
                         getDebugLog for each attempt. On the last, {}",
                        units::count(task.failures, "time"),
                        task.max_retries,
                        lost.error.message
                    );
                }
                _ => {}
            }
            if runs_again {
                let (number, finished) = (attempt.number, now);
                let past = PastAttempt {
                    number,
                    location: location.clone(),
                    started,
                    finished,
                    loss,
                    failure: None,
                };
                job.record_attempt(attempt.task, past);
                let progress =
                    TaskProgress { location: Some(location), ..task.progress(State::Pending) };
                return job.advance(attempt.task, progress, None, now, effects);
            }
            // A report that was held up must not make its task look longer.
            let measured = Some(started.saturating_add(microseconds)).filter(|_| microseconds > 0);
            let finished = measured.map_or(now, |end| end.min(now));
            let (location, ended) = (Some(location), task.progress(State::Finished));
            let progress =
                TaskProgress { location, started, finished, error, process_id: process, ..ended };
            job.advance(attempt.task, progress, result, now, effects)
        });
        _ = self.end_dependent_tasks(attempt.job, attempt.task, now);
    }
}
