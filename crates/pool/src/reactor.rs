//! Polls the sockets and timers of all this process's pools. A background thread does so while Octave
//! is busy or idle. When Octave's own thread waits, it polls instead, so that a result wakes one
//! thread and not two.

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

/// A pool, as the reactor knows it.
pub trait EventHandler: Send + Sync {
    /// Called when the source of this number can be read or written.
    fn on_ready(&self, source: u32);
}

pub struct Reactor {
    /// A child that Octave forks inherits this memory, but not the thread.
    process: u32,
    sources: Poller,
    /// Holds only `sources`. The thread sleeps on it.
    wakeup: Poller,
    pools: Mutex<BTreeMap<u32, Arc<dyn EventHandler>>>,
    /// Held by whichever thread is reading.
    polling_lock: Mutex<()>,
    /// Only Octave's thread touches it.
    exclusive: AtomicUsize,
}

static REACTOR: Mutex<Option<&'static Reactor>> = Mutex::new(None);

fn current() -> Option<&'static Reactor> {
    lock(&REACTOR).filter(|reactor| reactor.process == std::process::id())
}

/// Names one source of events: a pool, and one of its sockets or its timer.
#[derive(Clone, Copy)]
pub struct Registration {
    reactor: &'static Reactor,
    pool: u32,
    source: u32,
}

impl Registration {
    pub fn of_pool(pool: u32) -> io::Result<Self> {
        Ok(Self { reactor: current().map_or_else(Reactor::open, Ok)?, pool, source: 0 })
    }

    pub fn numbered(self, source: u32) -> Self {
        Self { source, ..self }
    }

    fn key(self) -> u64 {
        u64::from(self.pool) << 32 | u64::from(self.source)
    }

    pub fn register(self, socket: impl AsFd) -> io::Result<()> {
        self.reactor.sources.add(socket, self.key(), Interest::Read)
    }

    pub fn watch_writable(self, socket: impl AsFd, awaits: bool) -> io::Result<()> {
        let interest = if awaits { Interest::ReadOrWrite } else { Interest::Read };
        self.reactor.sources.modify(socket, self.key(), interest)
    }

    /// Closing it is not enough, since a forked child may hold a copy.
    pub fn deregister(self, socket: impl AsFd) {
        if self.reactor.process == std::process::id() {
            self.reactor.sources.remove(socket).ok();
        }
    }

    pub fn connect(self, pool: Option<Arc<dyn EventHandler>>) {
        let mut pools = lock(&self.reactor.pools);
        match pool {
            Some(pool) => pools.insert(self.pool, pool),
            None => pools.remove(&self.pool),
        };
    }
}

impl Reactor {
    fn open() -> io::Result<&'static Self> {
        let (sources, wakeup) = (Poller::new()?, Poller::new()?);
        wakeup.add(&sources, 0, Interest::Read)?;
        let (pools, polling_lock, exclusive) = Default::default();
        let reactor =
            Self { process: std::process::id(), sources, wakeup, pools, polling_lock, exclusive };
        let reactor: &'static Self = Box::leak(Box::new(reactor));
        let thread = std::thread::Builder::new().name("parhive-pools".into());
        without_signals(|| thread.spawn(|| reactor.run_thread()))?;
        Ok(lock(&REACTOR).insert(reactor))
    }

    fn run_thread(&self) {
        loop {
            self.wakeup.wait(None, drop);
            let _polling_lock = lock(&self.polling_lock);
            self.serve(Duration::ZERO);
        }
    }

    fn serve(&self, timeout: Duration) {
        self.sources.wait(Some(timeout), |key| {
            let pool = lock(&self.pools).get(&((key >> 32) as u32)).cloned();
            pool.inspect(|pool| pool.on_ready(key as u32));
        });
    }

    fn arm_wakeup(&self, interest: Interest) {
        self.wakeup.modify(&self.sources, 0, interest).ok();
    }
}

/// While one exists, the background thread sleeps, and only [`listen`] handles events.
pub struct ExclusivePolling(Option<&'static Reactor>);

impl ExclusivePolling {
    pub fn take() -> Self {
        let reactor = current();
        reactor
            .filter(|it| it.exclusive.fetch_add(1, Relaxed) == 0)
            .inspect(|it| it.arm_wakeup(Interest::Nothing));
        Self(reactor)
    }
}

impl Drop for ExclusivePolling {
    fn drop(&mut self) {
        self.0
            .filter(|it| it.exclusive.fetch_sub(1, Relaxed) == 1)
            .inspect(|it| it.arm_wakeup(Interest::Read));
    }
}

/// Unless `is_done`, waits at most `timeout` for something to happen in any pool, and deals with it.
pub fn listen(timeout: Duration, is_done: impl FnOnce() -> bool) {
    let exclusive = ExclusivePolling::take();
    let _polling_lock = exclusive.0.map(|reactor| lock(&reactor.polling_lock));
    match exclusive.0 {
        _ if is_done() => {}
        Some(reactor) => reactor.serve(timeout),
        None => std::thread::sleep(timeout),
    }
}
