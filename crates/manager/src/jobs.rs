//! The answers to requests about jobs and tasks.

use parhive_core::model::{JobId, JobProgress, JobSpec, JobStatus, State, TaskProgress, WaitCause};
use parhive_core::queue::{cancellation, number_tasks};
use parhive_core::{Error, ErrorId, Result};
use parhive_protocol::cluster::{
    AddTasks, Cancel, EditJob, EditTask, PAGE_BYTES, Remark, Reply, Request, Submit, Target, Wait,
};
use parhive_store::now;

use crate::manager::{Manager, Phase, Receipt};
use crate::permission::Caller;

/// A listing says why this many jobs wait: each reason takes a look at the whole cluster.
const MOST_REASONS: usize = 100;
const LONGEST_REMARK: usize = 16 << 10;

/// Whether doing it twice would differ from doing it once.
fn must_be_remembered(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        CreateJob(_)
            | AddTasks(_)
            | Submit(_)
            | Delete(_)
            | Promote(_)
            | Demote(_)
            | Remark(_)
            | Retry(_)
    )
}

/// Whether it is refused while the disk has no room to spare.
pub fn is_new_work(request: &Request) -> bool {
    matches!(
        request,
        Request::CreateJob(_) | Request::AddTasks(_) | Request::Submit(_) | Request::Retry(_)
    )
}

impl Manager {
    pub fn answer(&mut self, caller: &Caller, nonce: i64, request: Request) -> Result<Reply> {
        let is_remembered = must_be_remembered(&request);
        if is_remembered && let Some(reply) = self.journal.earlier_reply(nonce)? {
            return Ok(reply);
        }
        self.authorize(caller, &request)?;
        let mut reply = Reply::default();
        match request {
            Request::CreateJob(spec) => reply = self.create_job(caller, &spec)?.into(),
            Request::EditJob(edit) => self.edit_job(&edit)?,
            Request::AddTasks(tasks) => reply = self.add_tasks(tasks)?,
            Request::EditTask(edit) => self.edit_task(&edit)?,
            Request::Submit(Submit { job, launch, submitter, .. }) => {
                self.queue.submit(job, submitter, now())?;
                self.journal.save_launch(job, &launch)?;
                reply = self.status(job, false, true)?.into();
            }
            Request::Cancel(Cancel { target: Target { job, task }, message }) => {
                let why = cancellation(&caller.name, &message);
                match task {
                    Some(task) => self.queue.cancel_task(job, task, &why, now())?,
                    None => self.queue.cancel_job(job, &why, now())?,
                }
            }
            Request::Delete(target) => self.delete(target)?,
            Request::Jobs(()) => {
                let mut reasons = 0;
                let listed = self.queue.job_ids().map(|job| {
                    let status = match self.status(job, false, reasons < MOST_REASONS) {
                        Err(error) if error.is(ErrorId::StoreDamaged) => {
                            self.damaged_status(job, error)
                        }
                        status => status,
                    }?;
                    reasons += usize::from(status.progress.state().is_active());
                    Ok(status)
                });
                reply.jobs = listed.collect::<Result<_>>()?;
            }
            Request::Job(job) => {
                let is_whole = caller.may_read(&self.queue.progress(job)?.0.owner);
                reply = self.status(job, is_whole, true)?.into();
            }
            Request::TaskIds(job) => reply.task_ids = self.queue.task_ids(job)?,
            Request::Tasks(it) => {
                let parts = (it.with_work, it.with_results);
                reply.tasks = self.journal.tasks(it.job, it.first..=it.last, parts, PAGE_BYTES)?;
            }
            Request::Wait(wait) => {
                reply = self.status(wait.target.job, false, true)?.into();
                reply.is_reached = self.has_reached(&wait)?;
            }
            Request::Hold(wait) => {
                reply = self.status(wait.target.job, false, true)?.into();
                reply.lease = Some(self.hold(wait.target.job, wait.idle_seconds)?);
            }
            Request::Output(it) => {
                let Target { job, task } = it.target;
                task.map(|task| self.queue.task_state(job, task)).transpose()?;
                (reply.output, reply.cursor) =
                    self.journal.output(job, task, it.cursor, PAGE_BYTES)?;
            }
            Request::Log(job) => reply.notes = self.journal.notes(job)?,
            Request::Remark(Remark { job, text }) => {
                self.queue.warn(job, text[..text.floor_char_boundary(LONGEST_REMARK)].into())?;
            }
            Request::Retry(job) => reply = self.retry(caller, job)?.into(),
            Request::Promote(job) => self.queue.shift(job, true)?,
            Request::Demote(job) => self.queue.shift(job, false)?,
            other => reply = self.administer(other)?,
        }
        if is_remembered {
            self.journal.remember_reply(nonce, &reply)?;
        }
        Ok(reply)
    }

    pub fn has_reached(&self, wait: &Wait) -> Result<bool> {
        let state = match wait.target {
            Target { job, task: Some(task) } => self.queue.task_state(job, task)?,
            Target { job, task: None } => self.queue.progress(job)?.0.state(),
        };
        Ok(state >= wait.state())
    }

    fn status(&self, job: JobId, is_whole: bool, explains: bool) -> Result<JobStatus> {
        // A promotion can change the priority.
        let priority = self.queue.progress(job)?.0.priority;
        let spec = JobSpec { priority, ..self.journal.spec(job)? };
        let spec = if is_whole { spec } else { spec.labels() };
        let mut status = self.queue.status(job, spec, explains, now())?;
        let is_stopping = self.phase != Phase::Serving && status.counts.pending > 0;
        let stop = is_stopping.then(|| {
            "the job manager is stopping. The job goes on once that is started again.".into()
        });
        if let Some(trouble) = self.current_trouble().or(stop)
            && status.progress.state().is_active()
        {
            (status.obstacle, status.cause) = (trouble, WaitCause::Manager.to_string());
        }
        Ok(status)
    }

    /// One damaged job must not hide the others.
    fn damaged_status(&self, job: JobId, error: Error) -> Result<JobStatus> {
        let mut status = self.queue.status(job, JobSpec::default(), false, now())?;
        (status.progress.state, status.progress.error) = (State::Failed.into(), Some(error));
        Ok(status)
    }

    fn create_job(&mut self, caller: &Caller, spec: &JobSpec) -> Result<JobStatus> {
        spec.needs.check()?;
        let (id, owner, priority) =
            (self.journal.create_job(spec)?, caller.name.clone(), spec.priority);
        let mut progress =
            JobProgress { id, owner, priority, created: now(), ..JobProgress::default() };
        progress.follow(spec);
        self.journal.save_job(&progress)?;
        self.queue.add_job(progress);
        self.renew_lease(id);
        self.status(id, false, false)
    }

    fn edit_job(&mut self, EditJob { job, spec }: &EditJob) -> Result<()> {
        spec.needs.check()?;
        self.journal.spec(*job)?.check_edit(spec, self.queue.progress(*job)?.0)?;
        self.journal.save_spec(*job, spec)?;
        self.queue.follow(*job, spec)
    }

    fn add_tasks(&mut self, AddTasks { job, mut tasks }: AddTasks) -> Result<Reply> {
        self.queue.progress(job)?.0.require_pending("it takes no more tasks")?;
        number_tasks(self.journal.last_task(job)?, &mut tasks)?;
        self.journal.add_tasks(job, &tasks, now())?;
        let task_ids: Vec<_> = tasks.iter().filter_map(|task| task.id).collect();
        for (&id, task) in task_ids.iter().zip(&tasks) {
            self.queue.add_task(job, id, task.options.max_retries, &TaskProgress::default())?;
        }
        Ok(Reply { task_ids, ..Reply::default() })
    }

    fn edit_task(&mut self, EditTask { job, task, options }: &EditTask) -> Result<()> {
        self.queue.progress(*job)?.0.require_pending("its tasks cannot change")?;
        self.queue.set_max_retries(*job, *task, options.max_retries)?;
        self.journal.save_options(*job, *task, options)
    }

    fn retry(&mut self, caller: &Caller, job: JobId) -> Result<JobStatus> {
        for task in self.queue.begin_retry(job, &caller.name)? {
            let stored = self.journal.tasks(job, task..=task, (false, false), usize::MAX)?.pop();
            self.queue.retry_task(job, task, stored.unwrap_or_default().progress, now())?;
        }
        self.status(job, false, true)
    }

    pub fn delete(&mut self, Target { job, task }: Target) -> Result<()> {
        if let Some(task) = task {
            self.queue.remove_task(job, task, now())?;
            self.store_effects()?;
            return self.journal.delete_task(job, task);
        }
        self.queue.remove_job(job, now())?;
        self.store_effects()?;
        self.signals.job_advanced.notify_waiters();
        self.when_durable(Receipt::RemoveBlobs(job));
        self.tidy_soon();
        self.journal.delete_job(job)
    }
}
