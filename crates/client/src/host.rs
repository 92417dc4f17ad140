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

/// Signals are Octave's business, so the threads that `work` starts must never receive one.
pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data that these calls fill in; the mask is restored below.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
