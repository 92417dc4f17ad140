//! One process of a pool, as its node sees it.

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use parhive_protocol::fork_server::Ended;
use parhive_protocol::node::PostMortem;
use parhive_protocol::worker::ToWorker;
use parhive_sys::signal::{self, Signal};
use parhive_transport::Link;
use parhive_transport::claims::Claims;

use super::Berth;
use crate::async_io::{Watch, watch};
use crate::exit_status::cause;
use crate::output::Output;
use crate::process_monitor::{MemoryLimit, Observed};
use crate::spawner::{Child, Forker};

pub struct Worker {
    pub id: u32,
    pub observed: Rc<Observed>,
    /// stdout and stderr
    streams: [(Watch, RefCell<Output>); 2],
}

impl Worker {
    /// Also returns the client's end of its socket.
    pub async fn fork(
        forker: &Forker,
        Berth { fork, seat, enlistment, office, .. }: &Berth,
        limit: &MemoryLimit,
    ) -> io::Result<(Rc<Self>, Child, OwnedFd)> {
        let ((socket, theirs), (claims, memory)) = (Link::socket_pair()?, Claims::create()?);
        if let Some(enlistment) = enlistment {
            let order = ToWorker::Enlist(enlistment.clone().into());
            Link::from(socket.try_clone()?).send(&order.sealed())?;
        }
        let mut passed = vec![theirs, memory.into()];
        let mut stream = || {
            let output = Output::new()?;
            passed.push(output.writer().try_clone_to_owned()?);
            io::Result::Ok((watch(output.reader())?, output.into()))
        };
        let streams = [stream()?, stream()?];
        let (slot, fork) = (fork.slot, limit.applied_to(fork.clone()));
        office.iter().for_each(|office| office.equip(&mut passed, slot));
        let child = forker.fork(fork, passed).await?;
        let observed = Observed::new(child.id, seat.clone(), Some(claims));
        observed.runs(enlistment.as_ref().map(|it| it.attempt));
        Ok((Rc::new(Self { id: child.id, observed, streams }), child, socket))
    }

    /// Signals the worker and the commands that it started.
    pub fn signal(&self, signal: Signal) {
        // It may have just died, and then its post-mortem is on the way.
        signal::send_to_group(self.id, signal);
    }

    pub fn claims(&self) -> Option<&Claims> {
        self.observed.claims.as_ref()
    }

    pub fn is_idle(&self) -> bool {
        self.claims().is_none_or(|claims| claims.progress().0 == 0)
    }

    pub async fn printed(&self, stream: usize) -> io::Result<()> {
        self.streams[stream].0.readable().await.map(|mut ready| ready.clear_ready())
    }

    pub fn read(&self, stream: usize, to_the_end: bool) -> io::Result<Vec<u8>> {
        self.claims().inspect(|claims| claims.set_printed());
        let mut output = self.streams[stream].1.borrow_mut();
        if to_the_end { output.drain() } else { output.lines() }
    }

    /// Between loops.
    pub fn settle(&self) {
        self.claims().inspect(|claims| claims.reset());
        self.streams[1].1.borrow_mut().take_tail();
    }

    pub fn post_mortem(&self, ended: &Ended) -> PostMortem {
        let (chunk, begun) = self.claims().map(Claims::progress).unwrap_or_default();
        PostMortem {
            worker: self.id,
            cause: cause(ended),
            peak_bytes: ended.peak_bytes,
            end_of_stderr: self.streams[1].1.borrow_mut().take_tail(),
            chunk,
            begun,
            is_withdrawn: false,
            place: self
                .claims()
                .and_then(|it| it.trail().stack().pop())
                .map(|it| it.place())
                .unwrap_or_default(),
        }
    }
}
