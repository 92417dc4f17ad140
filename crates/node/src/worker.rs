//! One worker process, as its node sees it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use parhive_wire::claims::Claims;
use parhive_wire::message::node::PostMortem;
use parhive_wire::message::template::{Ended, Fork};
use parhive_wire::{Link, Payload, is_hang_up};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::output::Output;

pub struct Worker {
    /// 0 until the template has forked it.
    pub pid: u32,
    /// The client's end of the socket, until the client has it.
    pub socket: Option<OwnedFd>,
    pub claims: Claims,
    /// stdout and stderr
    pub streams: [Output; 2],
}

impl Worker {
    pub fn request(template: &Link, fork: Fork) -> io::Result<Self> {
        let (socket, theirs) = Link::socket_pair()?;
        let (claims, memory) = Claims::create()?;
        let streams = [Output::new()?, Output::new()?];
        let passed = [theirs.as_fd(), memory.as_fd(), streams[0].writer(), streams[1].writer()];
        match template.send_with(&fork, &Payload::default(), &passed) {
            // The supervisor sees the template's end by itself, and can tell why.
            Err(error) if is_hang_up(&error) => {}
            sent => sent?,
        }
        Ok(Self { pid: 0, socket: Some(socket), claims, streams })
    }

    /// Signals the worker and the commands that it started.
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = Pid::from_raw(self.pid as i32) {
            // It may have just died, and then its post-mortem is on the way.
            kill_process_group(group, signal).ok();
        }
    }

    pub fn post_mortem(&mut self, ended: Ended) -> PostMortem {
        let (chunk, begun) = self.claims.progress();
        PostMortem {
            worker: self.pid,
            cause: cause(ExitStatus::from_raw(ended.status)),
            peak_bytes: ended.peak_bytes,
            end_of_stderr: self.streams[1].take_tail(),
            chunk,
            begun,
        }
    }
}

pub fn cause(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by {status}").replace("signal: ", "signal "),
    }
}
