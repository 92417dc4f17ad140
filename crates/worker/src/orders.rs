//! The orders that a worker serves, one after another.

use std::io::{self, ErrorKind};
use std::time::Instant;

use parhive_wire::Payload;
use parhive_wire::claims::Claims;
use parhive_wire::message::template::Fork;
use parhive_wire::message::worker::{Chunk, Done, FromWorker, ToWorker};

use crate::diary::Diary;
use crate::uplink;

pub struct Worker {
    pub identity: Fork,
    claims: Claims,
    /// From the first future on.
    diary: Option<Diary>,
    chunk: Chunk,
    claimed: u64,
    began: Instant,
}

impl Worker {
    pub(crate) fn new(claims: Claims, identity: Fork) -> Self {
        let (diary, chunk, claimed) = Default::default();
        Self { identity, claims, diary, chunk, claimed, began: Instant::now() }
    }

    /// `None` once the pool has closed.
    pub fn next_order(&mut self) -> io::Result<Option<(ToWorker, Payload)>> {
        let (order, payload) = match uplink::next_order(|_| true) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            order => order?,
        };
        let is_call = matches!(order, ToWorker::Call(_));
        if is_call && self.diary.is_none() {
            self.diary = Some(Diary::new()?);
        }
        self.diary.iter_mut().try_for_each(|diary| diary.turn(is_call))?;
        match order {
            ToWorker::Chunk(chunk) => {
                (self.chunk, self.claimed) = (chunk, 0);
                self.claims.set_running(chunk.id);
            }
            ToWorker::Evaluate(()) | ToWorker::Call(_) => self.claims.set_running(1),
            _ => {}
        }
        Ok(Some((order, payload)))
    }

    /// The chunk's next iteration, unless the node has taken the rest back.
    pub fn claim(&mut self) -> Option<u64> {
        let place = self.claims.claim(self.chunk.id, self.chunk.count)?;
        if place == 0 {
            self.began = Instant::now();
        }
        self.claimed = place + 1;
        Some(self.chunk.first + place)
    }

    pub fn done(&self) -> FromWorker {
        let nanoseconds = self.began.elapsed().as_nanos() as u64;
        FromWorker::Done(Done { count: self.claimed, nanoseconds })
    }

    /// Answers the current order.
    pub fn report(&mut self, outcome: FromWorker, payload: &Payload) -> io::Result<()> {
        self.claims.set_running(0);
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
