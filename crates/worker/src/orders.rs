//! The orders that a worker serves, one after another.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use parhive_wire::Payload;
use parhive_wire::claims::Claims;
use parhive_wire::message::template::Fork;
use parhive_wire::message::worker::{Chunk, Done, FromWorker, ToWorker};
use parhive_wire::trail::{Trail, Work};
use rustix::io::ioctl_fionread;
use rustix::stdio::{stderr, stdout};

use crate::diary::Diary;
use crate::stopwatch::Stopwatch;
use crate::uplink;

static CLAIMS: OnceLock<Claims> = OnceLock::new();

/// `None` unless this process is a worker.
pub fn trail() -> Option<Trail<'static>> {
    CLAIMS.get().map(Claims::trail)
}

pub struct Worker {
    pub identity: Fork,
    /// Until its first spmd block.
    pub mailbox: Option<OwnedFd>,
    claims: &'static Claims,
    /// From the first future on.
    diary: Option<Diary>,
    /// To a loop or a block.
    is_lent: bool,
    chunk: Chunk,
    stopwatch: Stopwatch,
}

impl Worker {
    pub(crate) fn new(claims: Claims, identity: Fork, mailbox: Option<OwnedFd>) -> Self {
        let (diary, is_lent, chunk, stopwatch) = Default::default();
        Self {
            identity,
            mailbox,
            claims: CLAIMS.get_or_init(|| claims),
            diary,
            is_lent,
            chunk,
            stopwatch,
        }
    }

    /// `None` once the pool has closed.
    pub fn next_order(&mut self) -> io::Result<Option<(ToWorker, Payload)>> {
        let (order, payload) = match uplink::next_order(|_| true) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            order => order?,
        };
        self.is_lent = order.is_answered();
        let is_call = matches!(order, ToWorker::Call(_));
        if is_call && self.diary.is_none() {
            self.diary = Some(Diary::new()?);
        }
        self.diary.iter_mut().try_for_each(|diary| diary.turn(is_call))?;
        let trail = self.claims.trail();
        match &order {
            ToWorker::Loop(code) => trail.set_variable(&code.variable),
            &ToWorker::Chunk(chunk) => {
                self.chunk = chunk;
                self.claims.set_running(chunk.id);
                trail.begin(Work::Setup);
            }
            ToWorker::Block(_) => {
                self.claims.set_running(1);
                trail.begin(Work::Block);
            }
            ToWorker::Evaluate(())
            | ToWorker::Call(_)
            | ToWorker::Fetch(_)
            | ToWorker::Store(_) => {
                self.claims.set_running(1);
                trail.begin(if is_call { Work::Future } else { Work::Command });
            }
            ToWorker::Task(_) => _ = trail.begin(Work::Task),
            _ => {}
        }
        Ok(Some((order, payload)))
    }

    /// The chunk's next iteration, unless the node has taken the rest back.
    pub fn claim(&mut self) -> Option<u64> {
        let Chunk { id, first, count, origin, step } = self.chunk;
        let iteration = self.claims.claim(id, count).map(|place| first + place);
        let work = iteration.map_or(Work::Setup, |it| Work::Iteration(origin + step * it as f64));
        self.stopwatch.lap(iteration, self.claims.trail().begin(work));
        iteration
    }

    pub fn done(&mut self) -> Done {
        // Nobody waits for the node after a future or a task.
        let is_quiet = self.is_lent
            && [stdout(), stderr()].iter().all(|it| ioctl_fionread(it) == Ok(0))
            && !self.claims.has_printed();
        Done { is_quiet, ..self.stopwatch.read() }
    }

    /// Answers the current order.
    pub fn report(&mut self, outcome: FromWorker, payload: &Payload) -> io::Result<()> {
        self.claims.set_running(0);
        self.claims.trail().begin(Work::Nothing);
        self.stopwatch.reset();
        self.flush_diary()?;
        uplink::send(outcome, payload)
    }

    pub fn flush_diary(&self) -> io::Result<()> {
        self.diary.iter().try_for_each(Diary::flush)
    }

    /// Waits for the value of one of the client's global variables.
    pub fn fetch_global(&mut self, name: &str) -> io::Result<Payload> {
        uplink::send(FromWorker::NeedGlobal(name.into()), &Payload::default())?;
        uplink::next_order(|order| matches!(order, ToWorker::Global(()))).map(|(_, value)| value)
    }
}
