//! What the client needs from the Octave, or the command, that it runs in.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use parhive_core::Error;

/// The longest that a wait goes without looking for Ctrl-C.
pub const POLL_STEP: Duration = Duration::from_millis(20);

/// Called only on Octave's own thread.
pub trait Host: Sync {
    /// Whether the current wait should end, as after Ctrl-C.
    fn interrupted(&self) -> bool;
    fn print(&self, is_stderr: bool, text: &[u8]);
    fn warn(&self, warning: Error);
}

#[derive(Clone)]
pub struct Installation {
    /// The `parhive` executable that came with this package.
    pub executable: PathBuf,
    /// The command that starts this Octave as a template.
    pub template: Vec<OsString>,
}

/// A wait says why once it has seen no progress for this long.
pub fn explain_after() -> Duration {
    let seconds = std::env::var("PARHIVE_EXPLAIN_AFTER").ok().and_then(|it| it.parse().ok());
    Duration::from_secs(seconds.unwrap_or(10))
}
