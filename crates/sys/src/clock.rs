//! A clock whose readings can be compared between processes, which those of `Instant` cannot.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds since a moment that is the same for all processes of this machine.
#[inline]
pub fn monotonic_nanoseconds() -> u64 {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default().as_nanos() as u64
}
