//! The places outside parhive's own functions where callbacks run.

use std::time::{Duration, Instant};

pub use parhive_interp::kept::take_unwanted;
pub use parhive_pool::deferred::are_expected as expects_callbacks;
use parhive_pool::{callbacks, constant};

use crate::{Outcome, guarded};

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
