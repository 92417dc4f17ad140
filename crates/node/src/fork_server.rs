//! The node's handle on a fork server: a process that runs no user's code, and only forks.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use parhive_transport::Link;
use parhive_worker::THREAD_VARIABLES;

use crate::output::Output;

pub struct ForkServer {
    pub link: Link,
    /// Read only to explain a failed start.
    pub output: Output,
    pub has_forked: bool,
    process: Child,
}

impl ForkServer {
    pub fn start(command: &[Vec<u8>]) -> io::Result<Self> {
        let mut words = command.iter().map(|word| OsStr::from_bytes(word));
        let (ours, theirs) = Link::socket_pair()?;
        let output = Output::new()?;
        let octave = words.next().unwrap_or_default();
        let mut command = Command::new(octave);
        command
            .args(words)
            .envs(THREAD_VARIABLES.map(|name| (name, "1")))
            // The user's folder could shadow functions, or run a PKG_ADD.
            .current_dir("/")
            // Ctrl-C at a node's terminal is for the node alone.
            .process_group(0)
            .stdin(theirs)
            .stdout(output.writer().try_clone_to_owned()?)
            .stderr(output.writer().try_clone_to_owned()?);
        let process = parhive_sys::descriptors::spawn(&mut command)
            .map_err(|error| io::Error::other(format!("{}: {error}", octave.display())))?;
        Ok(Self { link: ours.into(), output, has_forked: false, process })
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// Closes the link, which makes the fork server end its workers and exit. Returns the tail of
    /// its output.
    pub fn finish(mut self) -> io::Result<String> {
        drop(self.link);
        if !self.has_forked {
            self.process.kill()?;
        }
        self.process.wait()?;
        self.output.drain()?;
        Ok(self.output.take_tail())
    }
}
