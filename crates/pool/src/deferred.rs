//! The queue of callbacks: work that any thread may defer to Octave's own thread.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parhive_core::{Error, ErrorId, Result, lock};
use parhive_interp::interpreter::octave;
use parhive_transport::PayloadView;

/// Workers' output is dropped while this many callbacks wait.
const MAX_PRINTS: usize = 10_000;

type Callback = Box<dyn FnOnce() -> Result<()> + Send>;

static WAITING: Mutex<VecDeque<Callback>> = Mutex::new(VecDeque::new());
static HAS_DROPPED: AtomicBool = AtomicBool::new(false);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static ARE_EXPECTED: AtomicBool = AtomicBool::new(false);

pub fn push(callback: impl FnOnce() -> Result<()> + Send + 'static) {
    lock(&WAITING).push_back(Box::new(callback));
    expect();
}

pub fn warn(warning: Error) {
    push(|| octave().map(|octave| octave.host.warn(warning)));
}

pub fn print(is_stderr: bool, text: PayloadView) {
    let waiting = lock(&WAITING).len();
    if waiting == 0 {
        HAS_DROPPED.store(false, Relaxed);
    }
    if waiting < MAX_PRINTS {
        push(move || octave().map(|octave| octave.host.print(is_stderr, &text)));
    } else if !HAS_DROPPED.swap(true, Relaxed) {
        let message = "workers have printed faster than this Octave could show it, and some of \
                       that is dropped. Have them print less, or write to files.";
        warn(Error::new(ErrorId::PoolOutputDropped, message));
    }
}

/// From now on, `pause` and the prompt look for callbacks too.
pub fn expect() {
    ARE_EXPECTED.store(true, Relaxed);
}

pub fn are_expected() -> bool {
    ARE_EXPECTED.load(Relaxed)
}

/// One callback never runs inside another, so that they keep their order.
pub fn is_inside_callback() -> bool {
    IS_RUNNING.load(Relaxed)
}

pub fn are_due() -> bool {
    !is_inside_callback() && !lock(&WAITING).is_empty()
}

pub(crate) fn run_due() -> Result<()> {
    if !are_due() {
        return Ok(());
    }
    IS_RUNNING.store(true, Relaxed);
    let (count, host) = (lock(&WAITING).len(), octave()?.host);
    let next = || lock(&WAITING).pop_front();
    let run = |callback: Callback| match callback() {
        Ok(()) if host.interrupted() => Err(Error::interrupted()),
        outcome => outcome,
    };
    let outcome = std::iter::from_fn(next).take(count).try_for_each(run);
    IS_RUNNING.store(false, Relaxed);
    outcome
}
