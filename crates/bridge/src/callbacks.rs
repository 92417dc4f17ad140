//! Runs callbacks from outside parhive's own functions.

use std::time::{Duration, Instant};

use parhive_pool::deferred::are_expected as expects_callbacks;
use parhive_pool::{callbacks, constant};

use crate::error::{Outcome, guarded};

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "Rust" {
        fn expects_callbacks() -> bool;
        /// Waits for this many seconds, and runs the callbacks that fall due.
        fn run_callbacks(seconds: f64) -> Result<()>;
        /// On a worker: runs the clean-up of the constants that the client has deleted, or of all.
        fn clean_up(everything: bool) -> Result<()>;
    }
}

pub fn run_callbacks(seconds: f64) -> Outcome<()> {
    let deadline = Instant::now() + Duration::try_from_secs_f64(seconds).unwrap_or_default();
    guarded(|| Ok(callbacks::wait_until(Some(deadline), || Ok(false)).map(drop)?))
}

pub fn clean_up(everything: bool) -> Outcome<()> {
    if everything {
        constant::release_all();
    }
    guarded(|| Ok(callbacks::run()?))
}
