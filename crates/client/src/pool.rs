//! A pool of workers on this machine, from its start to its idle timeout.

mod lease;
mod links;
mod progress;
mod run;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use parhive_core::{Context, Result, fail};

pub use lease::Lease;
use links::Links;
pub use run::{LoopLabel, Run, Step};

use crate::api::LocalCluster;
use crate::host::without_signals;
use crate::session::Session;

#[derive(Clone)]
pub struct PoolOptions {
    pub idle_minutes: f64,
    pub spmd_enabled: bool,
    pub follows_client_path: bool,
    pub attached_files: Vec<PathBuf>,
    pub additional_paths: Vec<PathBuf>,
    pub environment_variables: Vec<String>,
}

impl PoolOptions {
    pub fn new(idle_minutes: f64) -> Self {
        Self {
            idle_minutes,
            spmd_enabled: true,
            follows_client_path: true,
            attached_files: Vec::new(),
            additional_paths: Vec::new(),
            environment_variables: Vec::new(),
        }
    }

    /// The folders that workers have on their path besides the client's. On one machine, attached
    /// files need no copying.
    pub fn extra_path(&self) -> Vec<PathBuf> {
        let folder = |file: &PathBuf| match file.parent() {
            Some(parent) if !file.is_dir() => parent.into(),
            _ => file.clone(),
        };
        self.attached_files.iter().map(folder).chain(self.additional_paths.clone()).collect()
    }
}

enum Activity {
    Idle {
        links: Box<Links>,
        since: Instant,
    },
    /// A [`Lease`] has the links.
    Busy,
    Closed,
}

struct State {
    activity: Activity,
    options: PoolOptions,
}

pub struct Pool {
    pub size: usize,
    pub(crate) threads: usize,
    pub(crate) cluster: Arc<LocalCluster>,
    /// A child that Octave forks inherits this memory, but not the pool.
    process: u32,
    state: Mutex<State>,
    changed: Condvar,
}

impl Pool {
    pub(crate) fn start(
        session: &Session,
        cluster: Arc<LocalCluster>,
        size: usize,
        options: PoolOptions,
    ) -> Result<Arc<Self>> {
        let threads = cluster.threads();
        let links = Box::new(Links::start(session, size, threads)?);
        let activity = Activity::Idle { links, since: Instant::now() };
        let state = Mutex::new(State { activity, options });
        let process = std::process::id();
        let pool =
            Arc::new(Self { size, threads, cluster, process, state, changed: Condvar::new() });
        let keeper = pool.clone();
        let thread = std::thread::Builder::new().name("parhive-pool".into());
        without_signals(|| thread.spawn(move || keeper.close_when_idle())).context(
            "pool:startFailed",
            "the pool cannot start a thread",
            "Check the limit on processes (ulimit -u).",
        )?;
        if std::io::stdout().is_terminal() {
            let plural = if size == 1 { "" } else { "s" };
            let notice = format!("Started a parallel pool of {size} worker{plural}.\n");
            session.host.print(true, notice.as_bytes());
        }
        Ok(pool)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }

    pub fn is_open(&self) -> bool {
        self.process == std::process::id() && !matches!(self.state().activity, Activity::Closed)
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.state().activity, Activity::Busy)
    }

    pub fn options(&self) -> PoolOptions {
        self.state().options.clone()
    }

    pub(crate) fn change_options(&self, change: impl FnOnce(&mut PoolOptions)) {
        change(&mut self.state().options);
        self.changed.notify_all();
    }

    /// Returns once the workers have ended, unless a loop is still using them.
    pub fn close(&self) {
        if self.is_open() {
            self.state().activity = Activity::Closed;
            self.changed.notify_all();
        }
    }

    fn take_links(&self) -> Result<Box<Links>> {
        let mut state = self.state();
        match std::mem::replace(&mut state.activity, Activity::Busy) {
            Activity::Idle { links, .. } => Ok(links),
            other => {
                state.activity = other;
                fail!("pool:unavailable", "the pool is closed, or busy with a loop. Try again.")
            }
        }
    }

    fn return_links(&self, links: Box<Links>) {
        let mut state = self.state();
        if matches!(state.activity, Activity::Busy) {
            state.activity = Activity::Idle { links, since: Instant::now() };
        }
    }

    /// Wakes only when the timeout could have passed, so that a loop never has to wake it.
    fn close_when_idle(&self) {
        let mut state = self.state();
        loop {
            let timeout = Duration::try_from_secs_f64(state.options.idle_minutes * 60.0);
            let timeout = timeout.unwrap_or(Duration::MAX);
            let left = match state.activity {
                Activity::Idle { since, .. } => timeout.saturating_sub(since.elapsed()),
                Activity::Busy => timeout.max(Duration::from_millis(100)),
                Activity::Closed => return,
            };
            if left.is_zero() {
                state.activity = Activity::Closed;
                return;
            }
            state =
                self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
