//! The interface that every back end implements.

use std::time::{Duration, Instant};

use parhive_core::model::{Blob, JobId};
use parhive_core::{Error, Result};
use parhive_interp::host::{Host, INTERRUPT_POLL_INTERVAL};
use parhive_protocol::Role;
use parhive_protocol::cluster::{Reply, Request};
use parhive_transport::Payload;

/// Every back end passes the suite in `tests/octave/jobs.tst`.
pub trait Backend: Send {
    fn ask(&mut self, request: Request) -> Result<Reply>;
    /// Stores a blob that is not inline.
    fn put(&mut self, job: JobId, blob: &Blob, bytes: &[u8]) -> Result<()>;
    fn get(&mut self, job: JobId, blob: &Blob) -> Result<Payload>;
    /// The role and name of this user.
    fn account(&mut self) -> Result<(Role, String)>;
    /// Whether a wait should go on while the back end is unreachable, as it should once that has
    /// been reached.
    fn may_return(&self) -> bool;
}

/// Sleeps, and fails early at Ctrl-C.
pub fn pause(host: &dyn Host, time: Duration) -> Result<()> {
    let end = Instant::now() + time;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        std::thread::sleep(left.min(INTERRUPT_POLL_INTERVAL));
        if host.interrupted() {
            return Err(Error::interrupted());
        }
    }
    Ok(())
}
