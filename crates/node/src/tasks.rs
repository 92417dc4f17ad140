//! Runs attempts on this machine's workers. Each is one future, and dropping that ends its
//! processes.

mod capture;
mod command;
mod job;
mod octave;
mod pool;
mod reports;
mod values;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub use job::Job;
use octave::OctaveWorker;
use parhive_core::model::{
    Attempt, Blob, JobId, Launch, Outcome, Seat, TaskError, TaskOptions, WorkKind,
};
use parhive_core::{Error, ErrorId, Result, units};
use parhive_protocol::membership::Start;
use parhive_protocol::worker::Origin;
pub use pool::Visit;
pub use reports::{Report, Reports};
use tokio::task::{JoinHandle, spawn_local};
pub use values::Values;

use crate::message_router::mpi::World;
use crate::spawner::Forker;

/// The commands that start a node's two templates.
pub struct Programs {
    pub octave: Vec<Vec<u8>>,
    pub commands: Vec<Vec<u8>>,
}

/// How an attempt ended, unless it lost its worker: that is an `Err`.
struct Ending {
    result: Option<Blob>,
    error: Option<TaskError>,
    process: u32,
}

struct Running {
    worker: String,
    future: JoinHandle<()>,
}

/// Lives in a `LocalSet`.
pub struct Tasks {
    /// With no worker.
    seat: Seat,
    scratch: PathBuf,
    values: Values,
    octave: Forker,
    commands: Forker,
    pub reports: Reports,
    jobs: RefCell<BTreeMap<JobId, Rc<Job>>>,
    running: RefCell<BTreeMap<Attempt, Running>>,
    /// The process that each worker keeps for the next task of the same job.
    idle: RefCell<BTreeMap<String, OctaveWorker>>,
}

impl Tasks {
    pub fn new(programs: Programs, seat: Seat, scratch: PathBuf, values: Values) -> Rc<Self> {
        let [octave, commands] = Forker::pair(programs);
        let (reports, jobs, running, idle) = Default::default();
        Rc::new(Self { seat, scratch, values, octave, commands, reports, jobs, running, idle })
    }

    /// Succeeds once Octave has started and forked a worker.
    pub async fn try_octave(&self) -> Result<()> {
        OctaveWorker::try_out(&self.octave).await
    }

    pub fn prepare(&self, id: JobId, launch: Launch, origin: Origin, world: Option<Rc<World>>) {
        self.jobs.borrow_mut().entry(id).or_insert_with(|| Job::new(id, launch, origin, world));
    }

    fn seat_of(&self, worker: &str) -> Seat {
        Seat { worker: worker.into(), ..self.seat.clone() }
    }

    pub fn job(&self, id: JobId) -> Option<Rc<Job>> {
        self.jobs.borrow().get(&id).cloned()
    }

    pub fn scratch_folder(&self, job: JobId) -> std::io::Result<tempfile::TempDir> {
        parhive_store::files::create_private_folder(&self.scratch)?;
        tempfile::TempDir::with_prefix_in(format!("job{job}-"), &self.scratch)
    }

    pub fn start(self: &Rc<Self>, start: Start) {
        let (attempt, worker) = (start.attempt, start.worker.clone());
        let Some(job) = self.job(attempt.job) else {
            return self.reports.ended(Outcome::returned(attempt), None);
        };
        let tasks = self.clone();
        let future = spawn_local(async move {
            let began = Instant::now();
            let outcome = tasks.run(&job, &start).await;
            let worker = tasks.running.borrow_mut().remove(&attempt).map(|it| it.worker);
            match outcome {
                Ok(Ending { result, error, process }) => {
                    let microseconds = began.elapsed().as_micros() as u64;
                    let outcome =
                        Outcome { attempt, result, error, process, microseconds, verdict: 0 };
                    tasks.reports.ended(outcome, worker);
                }
                Err(lost) => tasks.reports.ended(Outcome::lost(attempt, lost.message), None),
            }
        });
        let replaced = self.running.borrow_mut().insert(attempt, Running { worker, future });
        replaced.inspect(|old| old.future.abort());
    }

    async fn run(self: &Rc<Self>, job: &Rc<Job>, start: &Start) -> Result<Ending> {
        let kept = self.idle.borrow_mut().remove(&start.worker);
        let kept = kept.and_then(|worker| worker.keep_for(job));
        match start.work.kind() {
            WorkKind::Command => return command::run(self, job, start).await,
            WorkKind::PoolWorker => return pool::run(self, job, start).await,
            WorkKind::Function | WorkKind::Script => {}
        }
        let mut worker = match kept {
            Some(worker) => worker,
            None => OctaveWorker::start(self, job, start).await?,
        };
        let ending = worker.run(self, start).await?;
        if self.jobs.borrow().contains_key(&job.id) {
            self.idle.borrow_mut().insert(start.worker.clone(), worker);
        }
        Ok(ending)
    }

    /// The attempt is not reported. False if it does not run here.
    pub fn stop(&self, attempt: Attempt) -> bool {
        self.running.borrow_mut().remove(&attempt).inspect(|it| it.future.abort()).is_some()
    }

    pub fn release(&self, job: JobId) {
        let visit =
            self.jobs.borrow_mut().remove(&job).and_then(|job| job.visit.send_replace(None));
        visit.inspect(|visit| visit.crew.dismiss());
        let mut idle = self.idle.borrow_mut();
        idle.extract_if(.., |_, worker| worker.job.id == job).for_each(|(_, it)| it.retire());
    }

    pub fn retire(&self, worker: &str) {
        self.idle.borrow_mut().remove(worker).into_iter().for_each(OctaveWorker::retire);
    }

    /// Each with its worker.
    pub fn running(&self) -> Vec<(Attempt, String)> {
        self.running.borrow().iter().map(|(&attempt, it)| (attempt, it.worker.clone())).collect()
    }

    pub fn jobs(&self) -> Vec<JobId> {
        self.jobs.borrow().keys().copied().collect()
    }

    /// Returns once no process of any task is left.
    pub async fn shut_down(&self) {
        for (_, Running { future, .. }) in self.running.take() {
            future.abort();
            future.await.ok();
        }
        for worker in self.idle.take().into_values().map(OctaveWorker::close).collect::<Vec<_>>() {
            worker.await;
        }
        self.octave.close().await;
        self.commands.close().await;
        self.jobs.take();
    }
}

/// Never ends for a task with no `Timeout`.
async fn time_out(options: &TaskOptions) -> TaskError {
    let limit = options.timeout_seconds.and_then(|limit| Duration::try_from_secs_f64(limit).ok());
    let Some(limit) = limit else { return std::future::pending().await };
    tokio::time::sleep(limit).await;
    let spelled = match limit.as_secs() {
        ..60 => format!("{} s", limit.as_secs_f64()),
        _ => units::duration(limit),
    };
    let message =
        format!("the task was stopped at its Timeout of {spelled}. Give it a longer one.");
    Error::new(ErrorId::TaskTimeout, message).into()
}

/// The error of an attempt that this node could not set up.
fn cannot_start(cause: impl std::fmt::Display) -> Error {
    let advice =
        "Check the node's disk, and its limits on memory, processes and files (ulimit -a).";
    Error::new(ErrorId::NodeCannotStart, format!("its node could not start it: {cause}. {advice}"))
}
