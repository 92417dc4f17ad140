//! Starts programs that inherit only their standard streams. Octave opens the user's files and pipes
//! without close-on-exec, and a pipe that stays open in a child never reaches its end.

use std::io;
use std::os::fd::RawFd;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError};

/// Another thread's child must not start while the flags are being restored.
static SPAWNING: Mutex<()> = Mutex::new(());

/// The descriptors past the standard streams that a child would inherit.
pub fn inheritable_descriptors() -> Vec<RawFd> {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|it| it.file_name().to_str()?.parse().ok());
    // SAFETY: this only reads flags, and fails for a descriptor that has closed.
    numbers.filter(|&it| it > 2 && unsafe { libc::fcntl(it, libc::F_GETFD) } == 0).collect()
}

fn set_flags(descriptors: &[RawFd], flags: i32) {
    for &descriptor in descriptors {
        // SAFETY: the flag only decides what becomes of the descriptor in a child.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, flags) };
    }
}

/// The flags are set here rather than in the child, since `pre_exec` would have a client of any
/// size copy its page tables. They are restored for the user's own commands.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let _turn = SPAWNING.lock().unwrap_or_else(PoisonError::into_inner);
    let descriptors = inheritable_descriptors();
    set_flags(&descriptors, libc::FD_CLOEXEC);
    let child = command.spawn();
    set_flags(&descriptors, 0);
    child
}
