//! What must be done on Octave's own thread, and the waits in which it is done.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parhive_core::{Error, ErrorId, Result, lock};
use parhive_interp::host::POLL_STEP;
use parhive_interp::interpreter::octave;
use parhive_interp::role::is_pool_worker;
use parhive_transport::{Payload, PayloadView};
use parhive_worker::client_link;

use crate::{queue, state_requests};

/// Stray output is dropped behind this many callbacks.
const MOST_PRINTS: usize = 10_000;

type Callback = Box<dyn FnOnce() -> Result<()> + Send>;

static WAITING: Mutex<VecDeque<Callback>> = Mutex::new(VecDeque::new());
static HAS_DROPPED: AtomicBool = AtomicBool::new(false);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static ARE_EXPECTED: AtomicBool = AtomicBool::new(false);

pub fn soon(callback: impl FnOnce() -> Result<()> + Send + 'static) {
    lock(&WAITING).push_back(Box::new(callback));
    expect();
}

pub fn warn_soon(warning: Error) {
    soon(|| octave().map(|octave| octave.host.warn(warning)));
}

pub fn print_soon(is_stderr: bool, text: PayloadView) {
    let waiting = lock(&WAITING).len();
    if waiting == 0 {
        HAS_DROPPED.store(false, Relaxed);
    }
    if waiting < MOST_PRINTS {
        soon(move || octave().map(|octave| octave.host.print(is_stderr, &text)));
    } else if !HAS_DROPPED.swap(true, Relaxed) {
        let message = "workers have printed faster than this Octave could show it, and some of \
                       that is dropped. Have them print less, or write to files.";
        warn_soon(Error::new(ErrorId::PoolOutputDropped, message));
    }
}

/// From now on, waits that have nothing to do with a pool look for callbacks too.
pub fn expect() {
    ARE_EXPECTED.store(true, Relaxed);
}

pub fn are_expected() -> bool {
    ARE_EXPECTED.load(Relaxed)
}

/// One callback never runs inside another, so that they keep their order.
pub fn is_inside_one() -> bool {
    IS_RUNNING.load(Relaxed)
}

pub fn are_due() -> bool {
    !is_inside_one() && !lock(&WAITING).is_empty()
}

/// Runs those that are due now. No lock may be held.
pub fn run() -> Result<()> {
    state_requests::answer()?;
    queue::take_mail();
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

/// Runs callbacks until `is_done`, and then those that came before that. False if `deadline` passes.
pub fn wait_until(
    deadline: Option<Instant>,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let (host, mut has_listened) = (octave()?.host, false);
    loop {
        let was_done = is_done()?;
        run()?;
        if was_done || is_done()? {
            return if was_done { Ok(true) } else { run().map(|()| true) };
        } else if host.interrupted() {
            return Err(Error::interrupted());
        }
        let left = deadline.map_or(POLL_STEP, |end| end.saturating_duration_since(Instant::now()));
        if std::mem::replace(&mut has_listened, true) && left.is_zero() {
            return Ok(false);
        } else if is_pool_worker() {
            client_link::listen(left.min(POLL_STEP)).map_err(Payload::no_room)?;
        } else {
            // A failure shows at the top of the loop.
            crate::listen(left.min(POLL_STEP), || are_due() || is_done().unwrap_or(true));
        }
    }
}
