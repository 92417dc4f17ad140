//! The waits of Octave's own thread, during which it answers workers and runs deferred callbacks.

use std::time::Instant;

use parhive_core::{Error, Result};
use parhive_interp::host::INTERRUPT_POLL_INTERVAL;
use parhive_interp::interpreter::octave;
use parhive_interp::role::is_pool_worker;
use parhive_transport::Payload;
use parhive_worker::client_link;

use crate::{deferred, queue, state_requests, watchers};

/// Does all the work that waits for Octave's thread. The caller must hold no lock.
pub fn run() -> Result<()> {
    state_requests::answer()?;
    queue::deliver_incoming();
    watchers::poll_if_due()?;
    deferred::run_due()
}

/// Like [`run`], for the end of a loop, block or job: nothing that it has caused is left for later.
/// A future is too short to pay for that.
pub fn run_all() -> Result<()> {
    watchers::poll().and_then(|()| run())
}

/// Runs callbacks until `is_done`, and then any that are still due. False if `deadline` passes.
pub fn wait_until(
    deadline: Option<Instant>,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let (host, mut has_listened) = (octave()?.host, false);
    loop {
        if is_done()? || run().and_then(|()| is_done())? {
            return run().map(|()| true);
        } else if host.interrupted() {
            return Err(Error::interrupted());
        }
        let left = deadline
            .map_or(INTERRUPT_POLL_INTERVAL, |end| end.saturating_duration_since(Instant::now()));
        if std::mem::replace(&mut has_listened, true) && left.is_zero() {
            return Ok(false);
        } else if is_pool_worker() {
            client_link::receive_within(left.min(INTERRUPT_POLL_INTERVAL))
                .map_err(Payload::transfer_error)?;
        } else {
            // A failure shows at the top of the loop.
            crate::reactor::listen(left.min(INTERRUPT_POLL_INTERVAL), || {
                deferred::are_due() || is_done().unwrap_or(true)
            });
        }
    }
}
