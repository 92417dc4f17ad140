//! Polls for what no message announces, such as a job's state, on behalf of users' callbacks.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use parhive_core::{Result, lock};

use crate::deferred;

const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// The wait between two rounds, as a multiple of the last round's time.
const IDLE_FACTOR: u32 = 10;

/// Defers any callbacks that are due. Returns whether it must be polled again.
type Watcher = Box<dyn FnMut() -> Result<bool> + Send>;

static WATCHERS: Mutex<Vec<Watcher>> = Mutex::new(Vec::new());
static NEXT_ROUND: Mutex<Option<Instant>> = Mutex::new(None);

pub fn add(watcher: impl FnMut() -> Result<bool> + Send + 'static) {
    lock(&WATCHERS).push(Box::new(watcher));
    deferred::expect();
}

pub(crate) fn poll_if_due() -> Result<()> {
    let is_due = || lock(&NEXT_ROUND).is_none_or(|time| time <= Instant::now());
    if !lock(&WATCHERS).is_empty() && is_due() { poll() } else { Ok(()) }
}

pub(crate) fn poll() -> Result<()> {
    let mut watchers = std::mem::take(&mut *lock(&WATCHERS));
    if watchers.is_empty() {
        return Ok(());
    }
    let (began, mut failure) = (Instant::now(), None);
    watchers.retain_mut(|watcher| {
        failure.is_some() || watcher().map_err(|error| failure = Some(error)).unwrap_or(true)
    });
    lock(&WATCHERS).splice(..0, watchers);
    *lock(&NEXT_ROUND) = Some(Instant::now() + MIN_INTERVAL.max(began.elapsed() * IDLE_FACTOR));
    failure.map_or(Ok(()), Err)
}
