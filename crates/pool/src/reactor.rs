//! Hears all of this process's pools. A thread does so while Octave is busy or idle. While Octave's
//! own thread waits it takes over, so that a result wakes one thread and not two.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use parhive_core::lock;
use parhive_sys::poll::{Interest, Poller};
use parhive_sys::signal::without_signals;

use crate::Pool;

pub struct Switchboard {
    /// A child that Octave forks inherits this memory, but not the thread.
    process: u32,
    sources: Poller,
    /// Holds only `sources`. The thread sleeps on it.
    bell: Poller,
    pools: Mutex<BTreeMap<u32, Arc<Pool>>>,
    /// Held by whichever thread is reading.
    turn: Mutex<()>,
    /// Only Octave's thread touches it.
    attention: AtomicUsize,
}

static BOARD: Mutex<Option<&'static Switchboard>> = Mutex::new(None);

fn current() -> Option<&'static Switchboard> {
    lock(&BOARD).filter(|board| board.process == std::process::id())
}

/// A pool, and one of the things that it reads.
#[derive(Clone, Copy)]
pub struct Extension {
    board: &'static Switchboard,
    pool: u32,
    source: u32,
}

impl Extension {
    pub fn of_pool(pool: u32) -> io::Result<Self> {
        Ok(Self { board: current().map_or_else(Switchboard::open, Ok)?, pool, source: 0 })
    }

    pub fn numbered(self, source: u32) -> Self {
        Self { source, ..self }
    }

    fn key(self) -> u64 {
        u64::from(self.pool) << 32 | u64::from(self.source)
    }

    pub fn plug(self, socket: impl AsFd) -> io::Result<()> {
        self.board.sources.add(socket, self.key(), Interest::Read)
    }

    pub fn await_room(self, socket: impl AsFd, awaits: bool) -> io::Result<()> {
        let interest = if awaits { Interest::ReadOrWrite } else { Interest::Read };
        self.board.sources.modify(socket, self.key(), interest)
    }

    /// Closing it is not enough, since a forked child may hold a copy.
    pub fn unplug(self, socket: impl AsFd) {
        if self.board.process == std::process::id() {
            self.board.sources.remove(socket).ok();
        }
    }

    pub fn connect(self, pool: Option<Arc<Pool>>) {
        let mut pools = lock(&self.board.pools);
        match pool {
            Some(pool) => pools.insert(self.pool, pool),
            None => pools.remove(&self.pool),
        };
    }
}

impl Switchboard {
    fn open() -> io::Result<&'static Self> {
        let (sources, bell) = (Poller::new()?, Poller::new()?);
        bell.add(&sources, 0, Interest::Read)?;
        let (pools, turn, attention) = Default::default();
        let board = Self { process: std::process::id(), sources, bell, pools, turn, attention };
        let board: &'static Self = Box::leak(Box::new(board));
        let thread = std::thread::Builder::new().name("parhive-pools".into());
        without_signals(|| thread.spawn(|| board.keep_watch()))?;
        Ok(lock(&BOARD).insert(board))
    }

    fn keep_watch(&self) {
        loop {
            self.bell.wait(None, drop);
            let _turn = lock(&self.turn);
            self.serve(Duration::ZERO);
        }
    }

    fn serve(&self, timeout: Duration) {
        self.sources.wait(Some(timeout), |key| {
            let pool = lock(&self.pools).get(&((key >> 32) as u32)).cloned();
            pool.inspect(|pool| pool.hear(key as u32));
        });
    }

    fn ring(&self, interest: Interest) {
        self.bell.modify(&self.sources, 0, interest).ok();
    }
}

/// While one exists, the thread sleeps, and nothing is heard but in [`listen`].
pub struct Attention(Option<&'static Switchboard>);

impl Attention {
    pub fn take() -> Self {
        let board = current();
        board
            .filter(|it| it.attention.fetch_add(1, Relaxed) == 0)
            .inspect(|it| it.ring(Interest::Nothing));
        Self(board)
    }
}

impl Drop for Attention {
    fn drop(&mut self) {
        self.0
            .filter(|it| it.attention.fetch_sub(1, Relaxed) == 1)
            .inspect(|it| it.ring(Interest::Read));
    }
}

/// Unless `is_done`, waits at most `timeout` for something to happen in any pool, and deals with it.
pub fn listen(timeout: Duration, is_done: impl FnOnce() -> bool) {
    let attention = Attention::take();
    let _turn = attention.0.map(|board| lock(&board.turn));
    match attention.0 {
        _ if is_done() => {}
        Some(board) => board.serve(timeout),
        None => std::thread::sleep(timeout),
    }
}
