//! An Octave process that runs the tasks of one job, one after another.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::model::{Launch, Seat, TaskError};
use parhive_core::{Context, Error, ErrorId, Result, units};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::Start;
use parhive_protocol::worker::{FromWorker, FromWorkerEnvelope, TaskOrder, ToWorker};
use parhive_transport::claims::Claims;
use parhive_transport::{Link, Packet, Payload, is_hang_up};
use tokio::time::timeout;

use super::capture::{Capture, Pipe};
use super::job::Job;
use super::{Ending, Tasks, cannot_start, time_out};
use crate::async_io::{Watch, receive, watch};
use crate::exit_status::cause;
use crate::message_router::Office;
use crate::process_monitor::{MemoryLimit, Observed};
use crate::spawner::{Child, Forker};

/// How long a worker whose link has closed gets to close its files and exit.
const GRACE: Duration = Duration::from_secs(1);
/// An error is stored with its task, and must fit in one message.
const LONGEST_ERROR: usize = 1 << 20;

fn shortened(mut failure: TaskError) -> TaskError {
    for text in [&mut failure.error.id, &mut failure.error.message] {
        if text.len() > LONGEST_ERROR {
            text.replace_range(text.floor_char_boundary(LONGEST_ERROR).., "...");
        }
    }
    failure
}

struct Process {
    watched: Watch,
    link: Link,
    pipe: Pipe,
    child: Child,
    observed: Rc<Observed>,
    limit: MemoryLimit,
}

impl Process {
    async fn fork(
        template: &Forker,
        launch: &Launch,
        seat: Seat,
        mailbox: Option<(Rc<Office>, u32)>,
    ) -> io::Result<Self> {
        let ((ours, theirs), (claims, shared), pipe) =
            (Link::socket_pair()?, Claims::create()?, Pipe::new()?);
        let output = || pipe.writer().try_clone_to_owned();
        let mut passed = vec![theirs, shared.into(), output()?, output()?];
        let limit = MemoryLimit::new(launch.memory);
        let fork = limit.applied_to(Fork { threads: launch.threads.max(1), ..Fork::default() });
        mailbox.inspect(|(office, number)| office.equip(&mut passed, *number));
        let child = template.fork(fork, passed).await?;
        let observed = Observed::new(child.id, seat, Some(claims));
        Ok(Self { watched: watch(&ours)?, link: ours.into(), pipe, child, observed, limit })
    }

    fn send(&self, order: ToWorker, payload: &Payload) -> Result<()> {
        match self.link.send_with(&order.sealed(), payload, &[]) {
            // A death shows at the next read.
            Err(cause) if !is_hang_up(&cause) => Err(cannot_start(cause)),
            _ => Ok(()),
        }
    }

    async fn post_mortem(&mut self) -> Error {
        let ended = self.child.ended().await;
        let (how, peak) = (cause(&ended), units::size(ended.peak_bytes));
        let message = format!("its Octave {how}, having used {peak}.{}", self.pipe.last_words());
        Error::new(ErrorId::TaskWorkerLost, message)
    }
}

pub struct OctaveWorker {
    process: Process,
    pub job: Rc<Job>,
}

impl OctaveWorker {
    pub async fn try_out(template: &Forker) -> Result<()> {
        Process::fork(template, &Launch::default(), Seat::default(), None).await.map(drop).context(
            ErrorId::NodeNoOctave,
            "Octave cannot be started with the parhive package",
            "Install the package for this user and this Octave, or name another with --octave.",
        )
    }

    pub async fn start(tasks: &Tasks, job: &Rc<Job>, start: &Start) -> Result<Self> {
        let worker = &start.worker;
        let mailbox =
            start.company.as_ref().and_then(|_| Some((job.office()?, start.attempt.task)));
        let setup = job.setup(tasks, tasks.seat_of(worker)).await?;
        let interpreter =
            job.value(tasks, &job.launch.interpreter.clone().unwrap_or_default()).await?;
        let process = Process::fork(&tasks.octave, &job.launch, tasks.seat_of(worker), mailbox)
            .await
            .map_err(cannot_start)?;
        process.send(ToWorker::Job(setup.into()), &interpreter)?;
        Ok(Self { process, job: job.clone() })
    }

    /// A process never serves a second job.
    pub fn keep_for(mut self, job: &Rc<Job>) -> Option<Self> {
        if Rc::ptr_eq(&self.job, job) && !self.process.child.has_ended() {
            return Some(self);
        }
        self.retire();
        None
    }

    pub async fn run(&mut self, tasks: &Tasks, start: &Start) -> Result<Ending> {
        let (Self { process, job }, Start { attempt, options, work, .. }) = (self, start);
        let order = TaskOrder { attempt: *attempt, kind: work.kind, outputs: options.outputs };
        start
            .company
            .iter()
            .try_for_each(|it| process.send(ToWorker::Join(it.clone()), &Payload::default()))?;
        process.send(ToWorker::Function(()), &job.value(tasks, &work.function).await?)?;
        process.send(ToWorker::Task(order), &job.value(tasks, &work.arguments).await?)?;

        let id = process.child.id;
        process.observed.runs(Some(*attempt));
        let mut capture = Capture::new(&mut process.pipe, &tasks.reports, start);
        let answer = tokio::select! {
            biased;
            packet = receive::<FromWorkerEnvelope>(&mut process.link, &process.watched) => Ok(packet),
            _ = process.child.ended() => Ok(process.link.try_receive()),
            error = time_out(options) => Err(error),
            excess = process.limit.exceeded(id) => Err(excess.into()),
            never = capture.forward() => match never {},
        };
        if !matches!(answer, Ok(Ok(Some(_)))) {
            // One that is exiting gets to tell its own status.
            if answer.is_err() || timeout(GRACE, process.child.ended()).await.is_err() {
                process.child.kill();
            }
            process.child.ended().await;
        }
        drop(capture);
        process.observed.runs(None);
        let excess = process.limit.kernels_verdict();
        if excess.is_some() {
            process.child.kill();
            process.child.ended().await;
        }
        let answer = excess.map_or(answer, |excess| Err(excess.into()));
        let (result, error) = match answer {
            Ok(Ok(Some(Packet { message, payload, .. }))) => match message.body {
                Some(FromWorker::Failed(error)) => (None, Some(shortened(error))),
                _ => match tasks.values.store(job.id, payload).await {
                    Err(error) if error.is(ErrorId::ValueTooLarge) => (None, Some(error.into())),
                    stored => (Some(stored?), None),
                },
            },
            Ok(_) => return Err(process.post_mortem().await),
            Err(late) => (None, Some(late)),
        };
        Ok(Ending { result, error, process: process.child.id })
    }

    /// Closes the link at once. The future ends with the process.
    pub fn close(self) -> impl Future<Output = ()> {
        let Self { process: Process { watched, link, pipe, mut child, limit, .. }, job } = self;
        drop((watched, link));
        async move {
            timeout(GRACE, child.ended()).await.ok();
            drop((child, pipe, limit, job));
        }
    }

    pub fn retire(self) {
        tokio::task::spawn_local(self.close());
    }
}
