//! A worker's end of the link to its client.

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use parhive_wire::claims::Claims;
use parhive_wire::message::template::Fork;
use parhive_wire::message::worker::{Chunk, Done, FromWorker, ToWorker, ToWorkerEnvelope};
use parhive_wire::{Link, Payload};

pub struct Worker {
    pub identity: Fork,
    link: Link,
    claims: Claims,
    /// Orders that arrived while the worker waited for something else.
    early: VecDeque<(ToWorker, Payload)>,
    chunk: Chunk,
    claimed: u64,
    began: Instant,
}

impl Worker {
    pub(crate) fn new(link: Link, claims: Claims, identity: Fork) -> Self {
        let (early, chunk) = (VecDeque::new(), Chunk::default());
        Self { identity, link, claims, early, chunk, claimed: 0, began: Instant::now() }
    }

    fn receive(&mut self) -> io::Result<Option<(ToWorker, Payload)>> {
        let Some(packet) = self.link.receive::<ToWorkerEnvelope>()? else { return Ok(None) };
        let order = packet.message.body.ok_or_else(|| io::Error::other("an unknown order"))?;
        Ok(Some((order, packet.payload)))
    }

    /// `None` once the pool has closed.
    pub fn next_order(&mut self) -> io::Result<Option<(ToWorker, Payload)>> {
        let order = match self.early.pop_front() {
            Some(order) => Some(order),
            None => self.receive()?,
        };
        match order {
            Some((ToWorker::Chunk(chunk), _)) => {
                (self.chunk, self.claimed) = (chunk, 0);
                self.claims.set_running(chunk.id);
            }
            Some((ToWorker::Evaluate(()), _)) => self.claims.set_running(1),
            _ => {}
        }
        Ok(order)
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

    /// Answers the current chunk or command.
    pub fn report(&mut self, outcome: FromWorker, payload: &Payload) -> io::Result<()> {
        self.claims.set_running(0);
        self.link.send_with(&outcome.sealed(), payload, &[])
    }

    /// Waits for the value of one of the client's global variables.
    pub fn fetch_global(&mut self, name: &str) -> io::Result<Payload> {
        self.link.send(&FromWorker::NeedGlobal(name.into()).sealed())?;
        loop {
            match self.receive()?.ok_or(io::ErrorKind::UnexpectedEof)? {
                (ToWorker::Global(()), value) => return Ok(value),
                other => self.early.push_back(other),
            }
        }
    }
}
