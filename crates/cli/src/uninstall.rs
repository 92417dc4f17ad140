//! Ends what still runs from an installation that is about to be removed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use parhive_core::{Result, units};
use parhive_store::Process;
use rustix::process::{Signal, geteuid};

use crate::selection::executable;
use crate::{polling, terminal};

/// This user's other processes that run this very file, or one that it has replaced.
fn copies() -> Result<Vec<Process>> {
    let own = executable()?;
    let runs_it = |id: &u32| {
        let file = fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
        let file = file.as_os_str().as_bytes();
        let is_mine =
            fs::metadata(format!("/proc/{id}")).is_ok_and(|it| it.uid() == geteuid().as_raw());
        is_mine && file.strip_suffix(b" (deleted)").unwrap_or(file) == own.as_os_str().as_bytes()
    };
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = all.filter_map(|it| it.file_name().to_str()?.parse().ok());
    Ok(ids.filter(|&id| id != std::process::id()).filter(runs_it).map(Process::with_id).collect())
}

pub fn stop_copies() -> Result<()> {
    let mut copies = copies()?;
    copies.retain(|it| it.signal(Signal::TERM));
    copies.iter().try_for_each(|it| polling::wait_for_end(&it.to_string(), it))?;
    if !copies.is_empty() {
        let count = units::count(copies.len(), "running program");
        terminal::remark(&format!(
            "Stopped {count} of parhive. Stored jobs and profiles are kept."
        ));
    }
    Ok(())
}
