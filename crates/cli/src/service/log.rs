//! The log of a detached service, which is its standard output and error.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A longer log is renamed with the extension `.old`, which replaces the previous one.
const MAX_LOG_BYTES: u64 = 16 << 20;

static LOG: OnceLock<PathBuf> = OnceLock::new();

pub fn begin(log: &Path) -> io::Result<()> {
    print_to(LOG.get_or_init(|| log.into()))
}

fn print_to(log: &Path) -> io::Result<()> {
    let file = File::options().create(true).append(true).open(log)?;
    parhive_sys::descriptors::redirect_output(&file, &file)
}

pub fn rotating_stderr() -> io::Stderr {
    if let Some(log) = LOG.get().filter(|it| it.metadata().is_ok_and(|it| it.len() > MAX_LOG_BYTES))
    {
        // If this fails, the old file grows on.
        std::fs::rename(log, log.with_added_extension("old")).and_then(|()| print_to(log)).ok();
    }
    io::stderr()
}
