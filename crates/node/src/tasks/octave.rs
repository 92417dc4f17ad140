//! An Octave process that runs the tasks of one job, one after another.

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::model::{Launch, TaskError, WorkerLocation};
use parhive_core::{Context, Error, ErrorId, Result, units};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::StartAttempt;
use parhive_protocol::worker::{FromWorker, FromWorkerEnvelope, RunTask, ToWorker};
use parhive_transport::{Link, Packet, Payload, is_hang_up};

use super::attempt::{AttemptResult, cannot_start, time_out};
use super::capture::{Capture, output_tail};
use super::job::Job;
use super::resources::Resources;
use crate::async_io::{Readiness, receive, watch};
use crate::message_router::MessageRouter;
use crate::spawner::Spawner;
use crate::supervised_process::{OctaveSpec, ProcessSpec, SupervisedProcess};

/// How long a worker whose link has closed gets to close its files and exit.
const GRACE: Duration = Duration::from_secs(1);
/// An error is stored with its task, and must fit in one message.
const MAX_ERROR_BYTES: usize = 1 << 20;

fn shortened(mut failure: TaskError) -> TaskError {
    for text in [&mut failure.error.id, &mut failure.error.message] {
        if text.len() > MAX_ERROR_BYTES {
            text.replace_range(text.floor_char_boundary(MAX_ERROR_BYTES).., "...");
        }
    }
    failure
}

/// Also returns the node's end of the worker's socket.
async fn spawn(
    spawner: &Spawner,
    launch: &Launch,
    location: WorkerLocation,
    mailbox: Option<(Rc<MessageRouter>, u32)>,
) -> io::Result<(OwnedFd, SupervisedProcess)> {
    let (ours, theirs) = Link::socket_pair()?;
    let fork = Fork { threads: launch.threads.max(1), ..Fork::default() };
    let octave = Some(OctaveSpec { socket: theirs, separates_stderr: false, mailbox });
    let spec = ProcessSpec { fork, location, memory: launch.memory, octave };
    Ok((ours, SupervisedProcess::spawn(spawner, spec).await?))
}

pub struct OctaveWorker {
    readiness: Readiness,
    link: Link,
    process: SupervisedProcess,
    pub job: Rc<Job>,
}

impl OctaveWorker {
    pub async fn check_startup(spawner: &Spawner) -> Result<()> {
        spawn(spawner, &Launch::default(), WorkerLocation::default(), None).await.map(drop).context(
            ErrorId::NodeNoOctave,
            "Octave cannot be started with the parhive package",
            "Install the package for this user and this Octave, or name another with --octave.",
        )
    }

    pub async fn start(resources: &Resources, job: &Rc<Job>, start: &StartAttempt) -> Result<Self> {
        let worker = &start.worker;
        let mailbox = start.group.as_ref().and_then(|_| Some((job.router()?, start.attempt.task)));
        let setup = job.setup(resources, resources.location_of(worker)).await?;
        let interpreter =
            job.value(resources, &job.launch.interpreter.clone().unwrap_or_default()).await?;
        let (socket, process) =
            spawn(&resources.octave, &job.launch, resources.location_of(worker), mailbox)
                .await
                .map_err(cannot_start)?;
        let readiness = watch(&socket).map_err(cannot_start)?;
        let worker = Self { readiness, link: socket.into(), process, job: job.clone() };
        worker.send(ToWorker::Job(setup.into()), &interpreter)?;
        Ok(worker)
    }

    fn send(&self, order: ToWorker, payload: &Payload) -> Result<()> {
        match self.link.send_with(&order.sealed(), payload, &[]) {
            // If the worker has died, the next read reports that.
            Err(cause) if !is_hang_up(&cause) => Err(cannot_start(cause)),
            _ => Ok(()),
        }
    }

    /// A process never serves a second job.
    pub fn keep_for(self, job: &Rc<Job>) -> Option<Self> {
        if Rc::ptr_eq(&self.job, job) && !self.process.has_ended() {
            return Some(self);
        }
        self.retire();
        None
    }

    pub async fn run(
        &mut self,
        resources: &Resources,
        start: &StartAttempt,
    ) -> Result<AttemptResult> {
        let (job, StartAttempt { attempt, options, work, .. }) = (&self.job, start);
        let order = RunTask { attempt: *attempt, kind: work.kind, outputs: options.outputs };
        start
            .group
            .iter()
            .try_for_each(|it| self.send(ToWorker::Join(it.clone()), &Payload::default()))?;
        self.send(ToWorker::Function(()), &job.value(resources, &work.function).await?)?;
        self.send(ToWorker::Task(order), &job.value(resources, &work.arguments).await?)?;

        let process = &self.process;
        process.monitor.set_attempt(Some(*attempt));
        let mut capture = Capture::new(process, &resources.reports, start);
        let answer = tokio::select! {
            biased;
            packet = receive::<FromWorkerEnvelope>(&mut self.link, &self.readiness) => Ok(packet),
            () = process.supervise() => Ok(self.link.try_receive()),
            error = time_out(options) => Err(error),
            never = capture.forward() => match never {},
        };
        if !matches!(answer, Ok(Ok(Some(_)))) {
            // A worker that is exiting gets time to finish, so that its own status is reported.
            process.stop(if answer.is_err() { Duration::ZERO } else { GRACE }).await;
        }
        drop(capture);
        process.monitor.set_attempt(None);
        let excess = process.take_memory_excess();
        if excess.is_some() {
            process.stop(Duration::ZERO).await;
        }
        let answer = excess.map_or(answer, |excess| Err(excess.into()));
        let (result, error) = match answer {
            Ok(Ok(Some(Packet { message, payload, .. }))) => match message.body {
                Some(FromWorker::Failed(error)) => (None, Some(shortened(error))),
                _ => match resources.values.store(job.id, payload).await {
                    Err(error) if error.is(ErrorId::ValueTooLarge) => (None, Some(error.into())),
                    stored => (Some(stored?), None),
                },
            },
            Ok(_) => {
                let exit = process.stop(Duration::ZERO).await;
                let (how, peak) = (exit.cause, units::size(exit.peak_bytes));
                let message =
                    format!("its Octave {how}, having used {peak}.{}", output_tail(process));
                return Err(Error::new(ErrorId::TaskWorkerLost, message));
            }
            Err(error) => (None, Some(error)),
        };
        Ok(AttemptResult { result, error, process: process.id() })
    }

    /// Closes the link at once. The future ends with the process.
    pub fn close(self) -> impl Future<Output = ()> {
        let Self { readiness, link, process, job } = self;
        drop((readiness, link));
        let exit = process.retire(GRACE);
        async move {
            exit.await;
            // The job's files must outlast the process.
            drop(job);
        }
    }

    pub fn retire(self) {
        tokio::task::spawn_local(self.close());
    }
}
