//! Samples the CPU and memory use of every process in which this node runs users' work. Lives in a
//! `LocalSet`.

mod limit;
pub mod status_socket;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

pub use limit::{MemoryExcess, MemoryLimit};
use parhive_core::model::{Activity, Attempt, LoopProgress, WorkerLocation, WorkerSample};
use parhive_protocol::membership::{MachineLoad, NodeReport};
use parhive_sys::process_tree::{Tree, Usage};
use parhive_transport::claims::Claims;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);
/// Enough for a memory trend of one minute.
const SAMPLES: usize = 120;
/// Activity is judged over this many samples.
const RECENT: usize = 3;

thread_local! {
    /// By process id. `None` until the sampler has started.
    static ALL: RefCell<Option<BTreeMap<u32, Weak<MonitoredProcess>>>> = const { RefCell::new(None) };
}

pub struct MonitoredProcess {
    process: u32,
    location: WorkerLocation,
    /// `None` for a command.
    pub claims: Option<Claims>,
    /// The current attempt, and when it began.
    attempt: Cell<Option<(Attempt, Instant)>>,
    samples: RefCell<VecDeque<(Instant, Usage)>>,
    pub current_loop: RefCell<Option<LoopProgress>>,
}

fn all() -> Vec<Rc<MonitoredProcess>> {
    ALL.with_borrow(|all| all.iter().flat_map(BTreeMap::values).filter_map(Weak::upgrade).collect())
}

async fn keep_sampling() {
    loop {
        tokio::time::sleep(SAMPLE_INTERVAL).await;
        for monitored in all() {
            let mut samples = monitored.samples.borrow_mut();
            if samples.len() == SAMPLES {
                samples.pop_front();
            }
            samples.push_back((Instant::now(), Tree::of(monitored.process).usage()));
        }
    }
}

pub fn survey() -> Vec<WorkerSample> {
    all().iter().map(|monitored| monitored.vitals()).collect()
}

pub fn machine() -> MachineLoad {
    MachineLoad {
        load: parhive_sys::machine::load().unwrap_or_default(),
        free_memory: parhive_sys::machine::memory().unwrap_or_default().1,
    }
}

pub fn findings(node: String) -> NodeReport {
    NodeReport {
        node,
        workers: survey(),
        sent: parhive_store::now(),
        machine: machine(),
        ..NodeReport::default()
    }
}

/// The free bytes, if they are too few for a new task. All tasks together may use `allowed`.
pub fn shortage(allowed: u64) -> Option<u64> {
    /// The figure is rounded, because each change is sent to the manager.
    const GRAIN: u64 = 16 << 20;
    let reserve = |total: u64| (total / 20).min(1 << 30);
    let latest =
        |it: &Rc<MonitoredProcess>| it.samples.borrow().back().map(|(_, usage)| usage.memory);
    let used: u64 = all().iter().filter(|it| it.attempt.get().is_some()).filter_map(latest).sum();
    let budgets =
        parhive_sys::machine::memory().into_iter().chain([(allowed, allowed.saturating_sub(used))]);
    let short = budgets.filter(|&(total, left)| left < reserve(total));
    short.map(|(_, left)| left / GRAIN * GRAIN).min()
}

impl MonitoredProcess {
    pub fn new(process: u32, location: WorkerLocation, claims: Option<Claims>) -> Rc<Self> {
        let (attempt, samples, current_loop) = Default::default();
        let monitored = Rc::new(Self { process, location, claims, attempt, samples, current_loop });
        let start = || {
            tokio::task::spawn_local(keep_sampling());
            BTreeMap::new()
        };
        ALL.with_borrow_mut(|all| {
            all.get_or_insert_with(start).insert(process, Rc::downgrade(&monitored))
        });
        monitored
    }

    pub fn set_attempt(&self, attempt: Option<Attempt>) {
        self.attempt.set(attempt.map(|attempt| (attempt, Instant::now())));
    }

    pub fn vitals(&self) -> WorkerSample {
        let (tree, samples, now) = (Tree::of(self.process), self.samples.borrow(), Instant::now());
        let (usage, shared_stack) = (tree.usage(), self.claims.as_ref().map(Claims::shared_stack));
        let work = match shared_stack {
            Some(shared_stack) => shared_stack.work(),
            None => self.attempt.get().map(|(_, began)| ("a task".into(), began.elapsed())),
        };
        let age = work.as_ref().map_or(Duration::MAX, |(_, age)| *age);
        let of_this_work = || samples.iter().filter(|(time, _)| now - *time <= age);
        let (long_ago, earliest) = of_this_work().next().copied().unwrap_or((now, usage));
        let (lately, recent) =
            of_this_work().rev().take(RECENT).last().copied().unwrap_or((now, usage));
        let cpu_percent = usage.cpu_percent_since(&recent, now - lately);
        let measured = Some(cpu_percent).filter(|_| now - lately >= SAMPLE_INTERVAL);
        let (activity, command) = tree.activity(&recent, measured, self.claims.is_none());
        let activity =
            if work.is_some() || activity == Activity::Stopped { activity } else { Activity::Idle };
        let (work, age) = work.unwrap_or_default();
        WorkerSample {
            worker: self.location.worker.clone(),
            node: self.location.node.clone(),
            process_id: self.process,
            attempt: self.attempt.get().map(|(attempt, _)| attempt),
            work,
            microseconds: age.as_micros() as u64,
            activity: activity.into(),
            command,
            cpu_percent,
            memory: usage.memory,
            earlier_memory: earliest.memory,
            trend_seconds: (now - long_ago).as_secs_f64().round() as u32,
            stack: shared_stack.map(|shared_stack| shared_stack.frames()).unwrap_or_default(),
            current_loop: self.current_loop.borrow().clone(),
        }
    }
}

impl Drop for MonitoredProcess {
    fn drop(&mut self) {
        // The thread-local may be gone if this node is exiting, and a later process may have reused
        // the id.
        _ = ALL.try_with(|all| {
            let mut all = all.borrow_mut();
            let is_gone = |all: &&mut BTreeMap<_, Weak<_>>| {
                all.get(&self.process).is_some_and(|it| it.strong_count() == 0)
            };
            all.as_mut().filter(is_gone).map(|all| all.remove(&self.process));
        });
    }
}
