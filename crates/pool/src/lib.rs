//! A pool of workers, on this machine or a cluster, from its start to its end.

mod block;
mod block_output;
pub mod broadcasts;
pub mod callbacks;
pub mod composite;
pub mod constant;
mod dispatcher;
mod environment;
pub mod future;
pub mod loop_stats;
mod node;
mod peer;
mod progress;
pub mod queue;
mod reactor;
mod reservation;
mod run;
mod shipment;
mod stall_detector;
pub mod state_requests;
pub mod toolbox_answers;
mod worker_process;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use block::{BlockOutcome, run_block};
pub use dispatcher::{Dispatcher, Order, Wanted};
use environment::{Environment, Follower};
use parhive_core::{Context, Error, ErrorId, Result, fail, lock, units};
use parhive_interp::host::{Host, POLL_STEP, explain_after};
use parhive_interp::interpreter::octave;
use parhive_interp::object::Object;
use parhive_interp::value::Value;
use parhive_protocol::node::{Start, ToNode};
use parhive_transport::Payload;
pub use peer::Traffic;
pub(crate) use peer::{Peer, Receipt};
use reactor::Extension;
pub(crate) use reactor::listen;
pub use reservation::Lease;
pub use run::{LoopLabel, Run, Step};
pub(crate) use worker_process::Life;

#[derive(Clone)]
pub struct PoolOptions {
    pub idle_minutes: f64,
    pub spmd_enabled: bool,
    pub follows_client_path: bool,
    pub attaches_code: bool,
    pub attached_files: Vec<PathBuf>,
    pub additional_paths: Vec<PathBuf>,
    pub environment_variables: Vec<String>,
    /// They go over those of the profile, if it `follows_profile`.
    pub placement: Vec<(&'static str, Value)>,
    pub follows_profile: bool,
    /// It fails if it has not started by then.
    pub patience: Option<Duration>,
}

impl PoolOptions {
    pub fn new(idle_minutes: f64) -> Self {
        Self {
            idle_minutes,
            spmd_enabled: true,
            follows_client_path: true,
            attaches_code: true,
            attached_files: Vec::new(),
            additional_paths: Vec::new(),
            environment_variables: Vec::new(),
            placement: Vec::new(),
            follows_profile: true,
            patience: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum PoolKind {
    Local,
    Background,
    /// On the nodes of a job manager or a scheduler.
    Cluster,
}

enum State {
    Open(Box<Dispatcher>),
    /// `is_news` until the user has learnt why.
    Closed {
        why: Error,
        is_news: bool,
    },
}

pub struct Pool {
    pub kind: PoolKind,
    pub threads: usize,
    pub cluster: Arc<dyn Object>,
    /// A child that Octave forks inherits this memory, but not the pool.
    process: u32,
    extension: Extension,
    state: Mutex<State>,
    options: Mutex<PoolOptions>,
    /// Only Octave's thread touches it.
    follower: Mutex<Follower>,
}

impl Pool {
    /// Returns once all its workers are ready.
    pub fn start(
        kind: PoolKind,
        cluster: Arc<dyn Object>,
        start: Start,
        options: PoolOptions,
    ) -> Result<Arc<Self>> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let extension = Extension::of_pool(COUNT.fetch_add(1, Relaxed)).context(
            ErrorId::PoolStartFailed,
            "the pool cannot start a thread",
            "Check the limits on processes and open files (ulimit -a).",
        )?;
        let (octave, threads, idle_minutes) =
            (octave()?, start.threads as usize, options.idle_minutes);
        // Nothing may be heard of it before it is connected.
        let attention = reactor::Attention::take();
        let state = State::Open(Dispatcher::start(&octave.installation, start, extension)?.into());
        let (process, state, options) = (std::process::id(), state.into(), options.into());
        let pool = Arc::new(Self {
            kind,
            threads,
            cluster,
            process,
            extension,
            state,
            options,
            follower: Mutex::default(),
        });
        extension.connect(Some(pool.clone()));
        let started =
            pool.await_workers(octave.host).and_then(|()| pool.send_attached_files(false));
        drop(attention);
        started
            .and_then(|()| pool.with(|it| it.set_idle_timeout(idle_minutes)))
            .inspect_err(|_| pool.close())?;
        if kind != PoolKind::Background && std::io::stdout().is_terminal() {
            let notice =
                format!("Started a parallel pool of {}.\n", units::count(pool.size(), "worker"));
            octave.host.print(true, notice.as_bytes());
        }
        Ok(pool)
    }

    fn await_workers(&self, host: &dyn Host) -> Result<()> {
        let (began, patience) = (Instant::now(), self.options().patience);
        let (mut since, mut was_granted, mut has_explained) = (began, false, [false; 2]);
        loop {
            let (is_granted, ready, size, obstacle, news) = self.with(|it| {
                let news = std::mem::take(&mut it.first_warnings);
                Ok((it.grant.is_some(), it.present(), it.size(), it.obstacle.clone(), news))
            })?;
            news.into_iter().for_each(|warning| host.warn(warning));
            let slowness = |waited| {
                let started = match ready {
                    0 => "no worker has".into(),
                    _ => format!("only {ready} of {size} workers have"),
                };
                format!(
                    "{started} started after {}. A machine or its file system may be overloaded",
                    units::duration(waited)
                )
            };
            if is_granted && ready == size && size > 0 {
                return Ok(());
            } else if host.interrupted() {
                return Err(Error::interrupted());
            } else if patience.is_some_and(|limit| began.elapsed() > limit) {
                let why =
                    if obstacle.is_empty() { slowness(began.elapsed()) + "." } else { obstacle };
                fail!(ErrorId::PoolStartFailed, "the pool has not opened in time: {why}");
            } else if std::mem::replace(&mut was_granted, is_granted) != is_granted {
                (since, has_explained) = (Instant::now(), [false; 2]);
            } else if since.elapsed() > explain_after()
                // A reason that comes late is still told.
                && !std::mem::replace(&mut has_explained[usize::from(obstacle.is_empty())], true)
            {
                match obstacle.is_empty() {
                    false => host.print(true, format!("The pool waits. {obstacle}\n").as_bytes()),
                    true => host.warn(Error::new(
                        ErrorId::PoolSlowStart,
                        slowness(since.elapsed()) + "; still waiting.",
                    )),
                }
            }
            listen(POLL_STEP, || false);
        }
    }

    /// Any failure closes the pool. That of a closed pool says why it closed.
    pub fn with<T>(&self, act: impl FnOnce(&mut Dispatcher) -> Result<T>) -> Result<T> {
        let outcome = match &mut *lock(&self.state) {
            _ if self.process != std::process::id() => {
                return Err(node::lost("it is another process's"));
            }
            State::Open(dispatcher) => act(dispatcher),
            State::Closed { why, is_news } => {
                *is_news = false;
                return Err(why.clone());
            }
        };
        outcome.inspect_err(|why| self.end(why.clone(), false))
    }

    /// `None` once the pool has closed.
    pub fn look<T>(&self, read: impl FnOnce(&Dispatcher) -> T) -> Option<T> {
        match &*lock(&self.state) {
            State::Open(dispatcher) if self.process == std::process::id() => Some(read(dispatcher)),
            _ => None,
        }
    }

    fn hear(&self, source: u32) {
        let heard = match &mut *lock(&self.state) {
            State::Open(dispatcher) => dispatcher.hear(source),
            State::Closed { .. } => Ok(()),
        };
        if let Err(why) = heard {
            // The next loop starts a local pool again, and the user loses nothing.
            let is_news = !why.is(ErrorId::PoolIdle) || self.kind == PoolKind::Cluster;
            self.end(why, is_news);
        }
    }

    fn end(&self, why: Error, is_news: bool) {
        let mut state = lock(&self.state);
        if self.process != std::process::id() || matches!(*state, State::Closed { .. }) {
            return;
        }
        let before = std::mem::replace(&mut *state, State::Closed { why: why.clone(), is_news });
        drop(state);
        if let State::Open(dispatcher) = before {
            dispatcher.lives().for_each(|life| life.end(why.message.clone()));
            dispatcher.futures().iter().for_each(|future| future.abort(why.clone()));
        }
        self.extension.connect(None);
        broadcasts::forget_all();
    }

    /// Returns once the workers have ended.
    pub fn close(&self) {
        let message = "the pool has been deleted. Open another with parpool.";
        self.end(Error::new(ErrorId::PoolDeleted, message), false);
    }

    /// Why it has closed, if the user has not been told.
    pub fn take_news(&self) -> Option<Error> {
        let State::Closed { why, is_news } = &mut *lock(&self.state) else { return None };
        std::mem::take(is_news).then(|| why.clone())
    }

    pub fn is_open(&self) -> bool {
        self.look(|_| ()).is_some()
    }

    pub fn has_loop(&self) -> bool {
        self.look(Dispatcher::has_loop).unwrap_or_default()
    }

    pub fn size(&self) -> usize {
        self.look(Dispatcher::size).unwrap_or_default()
    }

    pub fn options(&self) -> PoolOptions {
        lock(&self.options).clone()
    }

    pub fn set_idle_timeout(&self, minutes: f64) -> Result<()> {
        lock(&self.options).idle_minutes = minutes;
        self.with(|dispatcher| dispatcher.set_idle_timeout(minutes))
    }

    pub fn attach(&self, files: Vec<PathBuf>) -> Result<()> {
        let mut options = lock(&self.options);
        for file in files {
            if !options.attached_files.contains(&file) {
                options.attached_files.push(file);
            }
        }
        drop(options);
        self.send_attached_files(false)
    }

    /// On one machine they need no copying.
    pub fn send_attached_files(&self, even_if_sent: bool) -> Result<()> {
        if self.kind != PoolKind::Cluster {
            return Ok(());
        }
        let files = self.options().attached_files;
        lock(&self.follower)
            .shipment
            .send_attached(&files, even_if_sent, &|name, it| self.send_files(name, it))
    }

    pub fn auto_attached_files(&self) -> Vec<PathBuf> {
        lock(&self.follower).shipment.code_files()
    }

    fn send_files(&self, name: Vec<u8>, archive: &Payload) -> Result<()> {
        self.with(|dispatcher| dispatcher.node.tell_with(ToNode::Files(name), archive))
    }

    fn would_send(&self, mentions: &[Vec<u8>]) -> bool {
        let follower = lock(&self.follower);
        mentions.iter().any(|mention| follower.shipment.is_new(mention))
    }

    /// What workers must take on to run code that has these `mentions`. It sends the files for that.
    pub fn environment(&self, mentions: Vec<Vec<u8>>) -> Result<Arc<Environment>> {
        let (options, mut follower) = (self.options(), lock(&self.follower));
        match self.kind {
            PoolKind::Cluster => {
                follower.afar(&options, mentions, &|name, it| self.send_files(name, it))
            }
            _ => follower.nearby(&options),
        }
    }
}
