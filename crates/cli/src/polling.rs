//! Waits for a service to carry out a request.

use std::time::Duration;

use parhive_core::Result;
use parhive_store::Process;

use crate::terminal;

/// Polls until `is_over`, and says what it waits for if that takes a while.
pub fn wait_until(what: &str, mut is_over: impl FnMut() -> Result<bool>) -> Result<()> {
    let (began, mut has_printed) = (std::time::Instant::now(), false);
    while !is_over()? {
        if began.elapsed() > Duration::from_secs(3) && !std::mem::replace(&mut has_printed, true) {
            terminal::remark(&format!("Waiting for {what}. Ctrl-C ends only this wait."));
        }
        std::thread::sleep(
            (began.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(500)),
        );
    }
    Ok(())
}

pub fn wait_for_end(what: &str, process: &Process) -> Result<()> {
    wait_until(what, || Ok(process.is_alive() != Some(true)))
}
