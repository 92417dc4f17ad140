//! The workers that one pool's client has on this machine. It keeps them alive, carries their
//! output, and obeys the client. Lives in a `LocalSet`.

pub mod local_pool;
mod worker;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use parhive_core::{Error, ErrorId};
use parhive_protocol::node::{ChunkSize, Examined, FromNode, Output, PostMortem, Ready, ToNode};
use parhive_protocol::spmd::Address;
use parhive_sys::signal::Signal;
use parhive_transport::Payload;
use tempfile::TempDir;
use tokio::sync::Notify;
pub use worker::Berth;
use worker::Worker;

use crate::spawner::Forker;
use crate::supervised_process::OutputStream::{self, Stderr, Stdout};

/// A slot whose workers die this often in a row, each at once and idle, is not refilled.
const MOST_STILLBIRTHS: u32 = 20;
const AT_ONCE: Duration = Duration::from_millis(100);
/// How long an idle worker gets to clean up and close its files when its pool has closed.
const GRACE: Duration = Duration::from_secs(3);
/// Workers that print faster than the client reads are made to wait.
const MOST_UNSENT: usize = 16;

/// What a node holds for one connection of a pool's client.
pub struct Visit {
    pub crew: Crew,
    /// Holds the files that the client sends.
    pub copies: TempDir,
}

pub struct Notice {
    pub message: FromNode,
    pub text: Vec<u8>,
    /// The client's end of a new worker's socket.
    pub socket: Option<OwnedFd>,
}

#[derive(Default)]
pub struct Crew {
    /// By process id.
    workers: RefCell<BTreeMap<u32, Rc<Worker>>>,
    unsent: RefCell<VecDeque<Notice>>,
    is_dismissed: Cell<bool>,
    noticed: Notify,
    sent: Notify,
    dwindled: Notify,
}

/// Reports its worker as withdrawn, unless that has been reported dead.
struct Enrolment<'a>(&'a Crew, u32);

impl Drop for Enrolment<'_> {
    fn drop(&mut self) {
        let Self(crew, id) = *self;
        if crew.workers.borrow_mut().remove(&id).is_some() {
            let cause = "was taken from the pool".into();
            let death = PostMortem { worker: id, cause, is_withdrawn: true, ..Default::default() };
            crew.tell(FromNode::Died(death));
        }
        crew.dwindled.notify_waiters();
    }
}

impl Crew {
    /// Keeps a worker in a slot. Ends well once the crew is dismissed.
    pub async fn fill(&self, forker: &Forker, berth: Berth) -> io::Result<()> {
        let mut stillbirths = 0;
        while !self.is_dismissed.get() {
            let began = Instant::now();
            let (worker, socket) = Worker::fork(forker, &berth).await?;
            let _enrolment = Enrolment(self, worker.id);
            self.workers.borrow_mut().insert(worker.id, worker.clone());
            let (slot, address) =
                (berth.fork.slot, Address { mailbox: berth.fork.slot, ..Address::default() });
            let message = FromNode::Ready(Ready { worker: worker.id, slot, address });
            self.post(Notice { message, text: Vec::new(), socket: Some(socket) });
            tokio::select! {
                () = worker.process.supervise() => {}
                failed = self.forward(&worker, Stdout) => return failed.map(drop),
                failed = self.forward(&worker, Stderr) => return failed.map(drop),
                () = self.dismissal() => {
                    worker.process.stop(if worker.is_idle() { GRACE } else { Duration::ZERO }).await;
                    break;
                }
            }
            let exit = worker.process.stop(Duration::ZERO).await;
            self.drain(&[&worker])?;
            let excess = worker.process.take_memory_excess();
            let is_stillborn = (began.elapsed() < AT_ONCE || excess.is_some()) && worker.is_idle();
            stillbirths = if is_stillborn { stillbirths + 1 } else { 0 };
            let mut death = worker.post_mortem(exit);
            death.cause = excess.map_or(death.cause, String::from);
            if stillbirths >= MOST_STILLBIRTHS {
                return Err(io::Error::other(format!("each new worker {}", death.cause)));
            }
            self.workers.borrow_mut().remove(&worker.id);
            self.tell(FromNode::Died(death));
        }
        Ok(())
    }

    pub fn obey(&self, order: ToNode) -> io::Result<()> {
        let workers = self.workers.borrow();
        match order {
            ToNode::TakeBack(asked) if let Some(worker) = workers.get(&asked.worker) => {
                let count = worker
                    .claims()
                    .map_or(asked.count, |it| it.take_back(asked.chunk, asked.count));
                self.tell(FromNode::TakenBack(ChunkSize { count, ..asked }));
            }
            ToNode::Interrupt(id) if let Some(worker) = workers.get(&id) => {
                worker.signal(Signal::Interrupt);
                self.tell(FromNode::Interrupted(id));
            }
            ToNode::Kill(id) if let Some(worker) = workers.get(&id) => worker.signal(Signal::Kill),
            ToNode::Examine(id) if let Some(worker) = workers.get(&id) => {
                let vitals = worker.process.monitor.vitals();
                self.tell(FromNode::Examined(Examined { worker: id, vitals }.into()));
            }
            ToNode::Progress(progress) => {
                let current = Some(progress).filter(|it| it.iterations > 0);
                workers
                    .values()
                    .for_each(|it| _ = it.process.monitor.current_loop.replace(current.clone()));
            }
            ToNode::Settle(()) => {
                self.drain(&workers.values().collect::<Vec<_>>())?;
                workers.values().for_each(|worker| worker.settle());
                self.tell(FromNode::Settled(()));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn tell(&self, message: FromNode) {
        self.post(Notice { message, text: Vec::new(), socket: None });
    }

    fn post(&self, notice: Notice) {
        if !self.is_dismissed.get() {
            self.unsent.borrow_mut().push_back(notice);
            self.noticed.notify_one();
        }
    }

    pub async fn next_notice(&self) -> Notice {
        loop {
            if let Some(notice) = self.unsent.borrow_mut().pop_front() {
                self.sent.notify_waiters();
                return notice;
            }
            self.noticed.notified().await;
        }
    }

    /// The workers end by themselves once their sockets close.
    pub fn dismiss(&self) {
        self.is_dismissed.set(true);
        self.unsent.take();
        self.dwindled.notify_waiters();
    }

    pub fn is_dismissed(&self) -> bool {
        self.is_dismissed.get()
    }

    pub async fn dismissal(&self) {
        while !self.is_dismissed.get() {
            self.dwindled.notified().await;
        }
    }

    pub async fn all_gone(&self) {
        while !self.workers.borrow().is_empty() {
            self.dwindled.notified().await;
        }
    }

    async fn forward(&self, worker: &Worker, stream: OutputStream) -> io::Result<Infallible> {
        loop {
            worker.process.pipe(stream).readable().await?;
            while self.unsent.borrow().len() >= MOST_UNSENT {
                self.sent.notified().await;
            }
            self.pass_on(worker, stream, false)?;
        }
    }

    /// Unfinished lines go last, so that no whole line is joined onto one.
    fn drain(&self, workers: &[&Rc<Worker>]) -> io::Result<()> {
        for to_the_end in [false, true] {
            for worker in workers {
                [Stdout, Stderr]
                    .into_iter()
                    .try_for_each(|stream| self.pass_on(worker, stream, to_the_end))?;
            }
        }
        Ok(())
    }

    fn pass_on(&self, worker: &Worker, stream: OutputStream, to_the_end: bool) -> io::Result<()> {
        let text = worker.read(stream, to_the_end)?;
        for piece in text.chunks(Payload::size_limit().try_into().unwrap_or(usize::MAX)) {
            let message =
                FromNode::Output(Output { worker: worker.id, is_stderr: stream == Stderr });
            self.post(Notice { message, text: piece.into(), socket: None });
        }
        Ok(())
    }
}

pub fn cannot_keep(cause: impl std::fmt::Display) -> Error {
    let message = format!(
        "the pool's workers could not be kept running: {cause}\nCheck that this Octave starts by \
         itself, and the limits on memory, processes and open files (ulimit -a)."
    );
    Error::new(ErrorId::PoolStartFailed, message)
}
