//! Ends what still runs from an installation that is about to be removed.

use parhive_core::{Result, units};
use parhive_store::Process;
use parhive_sys::signal::Signal;

use crate::installation::executable;
use crate::{polling, terminal};

/// This user's other processes that run this executable, or an older file at the same path.
fn copies() -> Result<Vec<Process>> {
    let ids = parhive_sys::process::running(&executable()?).into_iter();
    Ok(ids.filter(|&id| id != std::process::id()).map(Process::with_id).collect())
}

pub fn stop_copies() -> Result<()> {
    let mut copies = copies()?;
    copies.retain(|it| it.signal(Signal::Terminate));
    copies.iter().try_for_each(|it| polling::wait_for_end(&it.to_string(), it))?;
    if !copies.is_empty() {
        let count = units::count(copies.len(), "running program");
        terminal::remark(&format!(
            "Stopped {count} of parhive. Stored jobs and profiles are kept."
        ));
    }
    Ok(())
}
