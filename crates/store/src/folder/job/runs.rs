//! A job that a scheduler runs. Each of its allocations is a run, with files of its own. No process
//! follows the whole job, so its state is derived from those of its tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use parhive_core::model::{State, TaskId, Time};
use parhive_core::{Error, ErrorId, Result};

use super::JobFolder;
use crate::files;
use crate::folder::log::{LogReader, with_damage};
use crate::folder::records::{
    Cancellation, DatedEvent, Event, LostRuns, SchedulerSubmission, TaskEvent,
};

#[derive(Default)]
struct OpenRun {
    events_read: u64,
    running: BTreeSet<TaskId>,
    /// Reported only if the run is lost. Until then, it may be a record that is still being
    /// written.
    damage: Option<Error>,
}

#[derive(Default)]
pub struct Runs {
    /// The tasks that were pending at submission. They are divided into parts.
    pub(super) submitted: Vec<TaskId>,
    /// The runs that have begun, and have not recorded their end.
    open: BTreeMap<u32, OpenRun>,
    closed: BTreeSet<u32>,
    /// The runs that are closed or lost.
    over: BTreeSet<u32>,
    /// Losses that are applied once the events before them have been read.
    pub(super) unapplied: Vec<(Time, LostRuns)>,
    first_loss: Option<(Time, Error)>,
    /// The tasks that were failed because their run was lost. A late result still counts.
    abandoned: BTreeSet<TaskId>,
    last_end: Time,
}

impl Runs {
    /// Whether it has begun, and may still write.
    pub fn is_under_way(&self, run: u32) -> bool {
        self.open.contains_key(&run) && !self.is_over(run)
    }

    pub fn any_under_way(&self) -> bool {
        self.open.keys().any(|&run| !self.is_over(run))
    }

    pub fn is_over(&self, run: u32) -> bool {
        self.over.contains(&run)
    }

    /// Every run that has begun, with whether it is closed.
    pub(super) fn begun(&self) -> impl Iterator<Item = (u32, bool)> {
        self.closed.iter().map(|&run| (run, true)).chain(self.open.keys().map(|&run| (run, false)))
    }
}

impl JobFolder {
    pub fn scheduler_submission(&self) -> Option<&SchedulerSubmission> {
        self.submission.as_ref()?.scheduler.as_ref()
    }

    /// Holds the scripts and logs of one try at submitting the job.
    pub fn submission_folder(&self, number: u32) -> PathBuf {
        self.path.join("scheduler").join(number.to_string())
    }

    /// The file whose presence tells any allocation from that try to do nothing.
    pub fn withdrawal_marker(&self, number: u32) -> PathBuf {
        self.submission_folder(number).join("withdrawn")
    }

    /// The tasks of a part, which counts from 1.
    pub fn part(&self, number: u32) -> &[TaskId] {
        let size = self.scheduler_submission().map_or(0, |it| it.layout.tasks_per_part as usize);
        let mut parts = self.runs.submitted.chunks(if size == 0 { usize::MAX } else { size });
        (number as usize).checked_sub(1).and_then(|place| parts.nth(place)).unwrap_or_default()
    }

    /// False if another has made the folder. Of many who try at once, on any hosts, one succeeds.
    fn claim_folder(&self, kind: &str, number: u32) -> Result<bool> {
        let make = |path: PathBuf| match fs::create_dir(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true).map_err(|cause| files::failure(&path, cause)),
        };
        make(self.path.join(kind))?;
        make(self.path.join(kind).join(number.to_string()))
    }

    pub fn claim_submission(&self, number: u32) -> Result<bool> {
        self.claim_folder("scheduler", number)
    }

    pub fn claim_part(&self, number: u32) -> Result<bool> {
        self.claim_folder("parts", number)
    }

    /// Makes this process the writer of a run. False if a scheduler has started that before.
    pub fn claim_run(&mut self, run: u32) -> Result<bool> {
        self.own_run = run;
        self.claim_folder("runs", run)
    }

    pub(super) fn read_runs(&mut self) -> Result<()> {
        let Some(runs) =
            self.scheduler_submission().map(|submission| submission.layout.runs as usize)
        else {
            return Ok(());
        };
        if self.progress.state() == State::Finished && self.runs.open.is_empty() {
            return Ok(());
        }
        if self.runs.open.len() + self.runs.closed.len() < runs {
            let folder = self.path.join("runs");
            let listed = files::if_present(fs::read_dir(&folder));
            for entry in
                listed.map_err(|cause| files::failure(&folder, cause))?.into_iter().flatten()
            {
                let run = entry.ok().and_then(|it| it.file_name().to_str()?.parse().ok());
                if let Some(run) = run.filter(|run| !self.runs.closed.contains(run)) {
                    self.runs.open.entry(run).or_default();
                }
            }
        }
        for run in self.runs.open.keys().copied().collect::<Vec<_>>() {
            self.read_run(run)?;
        }
        for (time, asked) in std::mem::take(&mut self.cancellations) {
            self.runs.last_end = self.runs.last_end.max(time);
            self.stop(&asked, time);
        }
        for (time, LostRuns { runs, why }) in std::mem::take(&mut self.runs.unapplied) {
            runs.into_iter().for_each(|run| self.lose(run, &why, time));
        }
        if self.runs.over.len() >= runs && self.counts.pending + self.counts.running > 0 {
            let message = "the job's allocations have ended without running this task. Use recreate to run it.";
            let usual = (self.runs.last_end, Error::new(ErrorId::JobAllocationLost, message));
            let (time, why) = self.runs.first_loss.get_or_insert(usual).clone();
            self.abandon(self.tasks.keys().copied().collect(), &why, time);
        }
        self.derive_job_state();
        Ok(())
    }

    fn read_run(&mut self, run: u32) -> Result<()> {
        let Some(mut open) = self.runs.open.remove(&run) else { return Ok(()) };
        let mut closing = None;
        let mut read = || {
            let path = self.run_folder(run).join("events");
            let Some(mut events) = LogReader::open(&path, open.events_read)? else { return Ok(()) };
            while let Some(DatedEvent { time, event }) = events.next()? {
                open.events_read = events.position;
                match event.body {
                    Some(Event::Task(it)) => self.apply_task_event(&mut open, *it),
                    Some(Event::Closed(it)) => closing = Some((time, it.failure)),
                    Some(Event::Job(_)) | None => {}
                    Some(other) => self.apply_event(time, other),
                }
            }
            open.damage = events.damage();
            Ok(())
        };
        let outcome = read();
        self.runs.open.insert(run, open);
        if let Some((time, failure)) = closing {
            failure.inspect(|why| self.lose(run, why, time));
            self.runs.open.remove(&run);
            self.runs.closed.insert(run);
            self.runs.over.insert(run);
        }
        outcome
    }

    fn apply_task_event(
        &mut self,
        open: &mut OpenRun,
        TaskEvent { id, progress, result }: TaskEvent,
    ) {
        if progress.started > 0
            && (self.progress.started == 0 || progress.started < self.progress.started)
        {
            self.progress.started = progress.started;
        }
        if progress.state().is_over() {
            open.running.remove(&id);
            self.runs.abandoned.remove(&id);
            self.runs.last_end = self.runs.last_end.max(progress.finished);
        } else if self.tasks.get(&id).is_some_and(|task| task.progress.state().is_over()) {
            return;
        } else {
            open.running.insert(id);
        }
        self.advance(id, progress, result);
    }

    fn lose(&mut self, run: u32, why: &Error, time: Time) {
        if self.runs.closed.contains(&run) {
            return;
        }
        let damage = self.runs.open.get(&run).and_then(|run| run.damage.as_ref());
        let why = &with_damage(why.clone(), damage);
        self.runs.over.insert(run);
        self.runs.first_loss.get_or_insert_with(|| (time, why.clone()));
        let tasks =
            match self.scheduler_submission().is_some_and(|submission| submission.layout.is_packed)
            {
                true => {
                    self.runs.open.get(&run).into_iter().flat_map(|it| it.running.clone()).collect()
                }
                false => self.part(run).into(),
            };
        self.abandon(tasks, why, time);
    }

    fn abandon(&mut self, tasks: Vec<TaskId>, why: &Error, time: Time) {
        for task in tasks {
            if self.tasks.get(&task).is_some_and(|task| !task.progress.state().is_over()) {
                self.stop(&Cancellation { task: Some(task), why: why.clone() }, time);
                self.runs.abandoned.insert(task);
                self.runs.last_end = self.runs.last_end.max(time);
            }
        }
    }

    fn derive_job_state(&mut self) {
        let state = match () {
            () if self.progress.state() == State::Finished => return,
            () if self.counts.pending + self.counts.running == 0 => {
                let failure = self
                    .runs
                    .abandoned
                    .iter()
                    .find_map(|id| self.tasks.get(id)?.progress.error.clone());
                (self.progress.finished, self.progress.error) =
                    (self.runs.last_end, failure.map(|failure| failure.error));
                if self.progress.error.is_some() { State::Failed } else { State::Finished }
            }
            () if self.progress.started > 0 => State::Running,
            () => State::Queued,
        };
        self.progress.set_state(state);
    }
}
