//! The runner of one job folder: a queue of one job, and this machine as its only node.

mod oversight;
mod slots;

use std::io::{Read, Write};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use parhive_core::model::{JobId, JobProgress, Seat, State};
use parhive_core::queue::{Arrival, Effect, Queue, Roster};
use parhive_core::{Result, stall};
use parhive_store::folder::{Cancellation, Event, JobFolder, LogWriter, TaskEvent};
use parhive_store::{Process, files, host_name, now};
use parhive_wire::message::membership::Start;
use parhive_wire::message::post::Company;
use parhive_wire::message::worker::Origin;
use slots::Slots;
pub use slots::own_folder;
use tokio::time::{sleep, timeout};

use crate::observed::lookout;
use crate::tasks::{Programs, Report, Tasks, Values};

/// How often the runner looks for cancellations and free slots, and gets its records to the disk.
const LOOK: Duration = Duration::from_millis(50);
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

/// Takes its place in this machine's line, and says so on standard output. At the end of standard
/// input, it runs the job if the job's submission names this process. Must run in a `LocalSet`.
pub async fn run_job_folder(storage: &Path, job: JobId, programs: Programs) -> Result<()> {
    let slots = Slots::join_line(format!("job {job}"))?;
    // Whichever of these fails, the folder tells what to do.
    writeln!(std::io::stdout(), "ready").ok();
    std::io::stdin().read_to_end(&mut Vec::new()).ok();
    let mut folder = JobFolder::at(storage, job);
    folder.read_changes()?;
    let submission = folder.submission.clone().filter(|it| it.runner == Process::current());
    let Some(submission) = submission else { return Ok(()) };

    let _lookout = lookout::open(format!("local job {job}"));
    let host = host_name();
    let seat = Seat { node: host.clone(), host: host.clone(), ..Seat::default() };
    let tasks = Tasks::new(programs, seat, folder.scratch(), Values::Folder(folder.blobs()));
    tasks.prepare(
        job,
        submission.launch,
        Origin { manager: None, storage: files::as_bytes(storage) },
    );

    let mut queue = Queue::default();
    queue.add_job(JobProgress { state: State::Pending.into(), ..folder.progress.clone() });
    for (&id, task) in &folder.tasks {
        queue.add_task(job, id, task.options.max_retries, &task.progress)?;
    }
    queue.submit(job, submission.submitter, now())?;
    queue.node_arrived(
        Arrival {
            name: host.clone(),
            host: host.clone(),
            traits: submission.machine.clone(),
            ..Arrival::default()
        },
        now(),
    );

    let [events, output] = patiently(&mut folder, JobFolder::writers).await?;
    let workers = submission.workers as usize;
    let (memory, shortage, told) = (submission.machine.memory, None, String::new());
    let mut runner = Runner {
        job,
        node: host,
        workers,
        memory,
        shortage,
        told,
        folder,
        queue,
        tasks,
        slots,
        events,
        output,
    };
    let ended = runner.run().await;
    runner.tasks.shut_down().await;
    match ended {
        Err(error) if error.is("job:notFound") => Ok(()),
        ended => runner.finish(ended?).await,
    }
}

/// Holds on to what it has until the disk takes it, or the job is deleted.
async fn patiently<T>(
    folder: &mut JobFolder,
    mut write: impl FnMut(&JobFolder) -> Result<T>,
) -> Result<T> {
    let mut has_complained = false;
    loop {
        match write(folder) {
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                tracing::warn!("{error}")
            }
            Err(_) => {}
            written => return written,
        }
        folder.read_changes()?;
        sleep(10 * LOOK).await;
    }
}

struct Runner {
    job: JobId,
    node: String,
    workers: usize,
    memory: u64,
    shortage: Option<u64>,
    /// The reason that the folder has.
    told: String,
    folder: JobFolder,
    queue: Queue,
    tasks: Rc<Tasks>,
    slots: Slots,
    events: LogWriter,
    output: LogWriter,
}

impl Runner {
    /// Returns the job's last state, which is not yet recorded.
    async fn run(&mut self) -> Result<JobProgress> {
        let (mut looked, mut touched) = (None::<Instant>, Instant::now());
        let mut examined = Instant::now();
        loop {
            for report in self.tasks.reports.kept.take() {
                match report {
                    Report::Printed(text) => self.output.add_output(&text),
                    Report::Ended(outcome, _) => {
                        self.queue.attempt_ended(&self.node, outcome, now())
                    }
                }
            }
            if examined.elapsed() >= stall::LOOK_EVERY {
                self.examine()?;
                examined = Instant::now();
            }
            let looks = looked.is_none_or(|time| time.elapsed() >= LOOK);
            if looks {
                self.look_around()?;
                self.persist(LogWriter::sync).await?;
                looked = Some(Instant::now());
            }
            if touched.elapsed() >= SIGN_OF_LIFE {
                // Only a job's owner may, and readers on this host do not need it.
                self.events.touch().ok();
                touched = Instant::now();
            }
            self.queue.place(now());
            if looks {
                self.explain()?;
            }
            self.give_up_idle_slots()?;
            if let Some(last) = self.carry_out_effects().await? {
                return Ok(last);
            }
            timeout(LOOK, self.tasks.reports.added.notified()).await.ok();
        }
    }

    fn look_around(&mut self) -> Result<()> {
        self.folder.read_changes()?;
        for Cancellation { task, why } in std::mem::take(&mut self.folder.cancellations) {
            // A task that was deleted before the submission is unknown here.
            _ = match task {
                Some(task) => self.queue.cancel_task(self.job, task, &why, now()),
                None => self.queue.cancel_job(self.job, &why, now()),
            };
        }
        if self.slots.take_up_to(self.wanted_slots()?, self.workers)? {
            self.offer_slots();
        }
        // A job that its own limits hold back must not hold up the next.
        if self.slots.held().count() >= self.wanted_slots()? {
            self.slots.leave_line();
        }
        Ok(())
    }

    fn wanted_slots(&self) -> Result<usize> {
        let (job, counts) = self.queue.progress(self.job)?;
        Ok(((counts.pending + counts.running) as usize)
            .min(job.needs.most_on_one_node(self.memory)))
    }

    fn worker_name(&self, slot: usize) -> String {
        format!("{}-{}", self.node, slot + 1)
    }

    fn offer_slots(&mut self) {
        let workers = self.slots.held().map(|slot| self.worker_name(slot)).collect();
        self.queue.set_roster(
            &self.node,
            Roster { workers, is_draining: false, shortage: self.shortage },
        );
    }

    fn give_up_idle_slots(&mut self) -> Result<()> {
        let (_, counts) = self.queue.progress(self.job)?;
        if counts.pending > 0 {
            return Ok(());
        }
        self.slots.leave_line();
        // The last ones go with this process, once it has ended its workers.
        if (1..self.slots.held().count()).contains(&(counts.running as usize)) {
            let busy = self.queue.nodes().values().flat_map(|node| node.running.values());
            let busy: Vec<_> = busy.map(|it| it.worker.clone()).collect();
            for slot in self.slots.held().collect::<Vec<_>>() {
                if let worker = self.worker_name(slot)
                    && !busy.contains(&worker)
                {
                    self.tasks.retire(&worker);
                    self.slots.release(slot);
                }
            }
            self.offer_slots();
        }
        Ok(())
    }

    async fn carry_out_effects(&mut self) -> Result<Option<JobProgress>> {
        let (mut starts, mut last) = (Vec::new(), None);
        for effect in self.queue.take_effects() {
            match effect {
                Effect::SaveJob(progress) if progress.state().is_over() => last = Some(progress),
                Effect::SaveJob(progress) => self.events.add_event(now(), Event::Job(progress)),
                Effect::SaveTask { task: id, progress, result, .. } => {
                    self.events
                        .add_event(now(), Event::Task(TaskEvent { id, progress, result }.into()));
                }
                Effect::Note { text, .. } => self.events.add_event(now(), Event::Note(text)),
                Effect::Start { worker, attempt, .. } => starts.push((worker, attempt)),
                Effect::Stop { attempt, .. } => _ = self.tasks.stop(attempt),
                Effect::DropTask { task, .. } => self.events.add_event(now(), Event::Dropped(task)),
                Effect::Release { .. } => {}
            }
        }
        self.persist(LogWriter::flush).await?;
        for (worker, attempt) in starts {
            // If it has been deleted, its cancellation is on the way.
            if let Ok(task) = self.folder.task(attempt.task) {
                let (options, work) = (task.options.clone(), task.work.clone().unwrap_or_default());
                let company = self
                    .queue
                    .company(self.job)
                    .map(|all| Company::of_job(attempt.task, &all, |_| Default::default()));
                self.tasks.start(Start { attempt, worker, options, work, company });
            }
        }
        Ok(last)
    }

    async fn persist(&mut self, write: fn(&mut LogWriter) -> Result<()>) -> Result<()> {
        let Self { folder, output, events, .. } = self;
        patiently(folder, |_| write(output).and_then(|()| write(events))).await
    }

    /// A job is over only when its processes have ended and all else is on the disk.
    async fn finish(mut self, last: JobProgress) -> Result<()> {
        for report in self.tasks.reports.kept.take() {
            if let Report::Printed(text) = report {
                self.output.add_output(&text);
            }
        }
        self.persist(LogWriter::sync).await?;
        self.events.add_event(now(), Event::Job(last));
        self.persist(LogWriter::sync).await
    }
}
