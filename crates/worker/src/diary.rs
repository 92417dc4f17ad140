//! What a future prints goes to its client on the worker's own link, so that it arrives before the
//! future's result. All other output goes by way of the node.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use parhive_protocol::worker::FromWorker;
use parhive_transport::{Payload, without_signals};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, read};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use crate::client_link;

struct Pipe {
    reader: OwnedFd,
    /// Held from reading a piece to sending it.
    turn: Mutex<()>,
}

impl Pipe {
    fn pass_on(&self) -> io::Result<()> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = vec![0; ioctl_fionread(&self.reader)? as usize];
        if text.is_empty() {
            return Ok(());
        }
        let length = read(&self.reader, &mut text)?;
        client_link::send(FromWorker::Printed(()), &Payload::from_bytes(&text[..length])?)
    }
}

pub struct Diary {
    pipe: Arc<Pipe>,
    writer: OwnedFd,
    /// stdout and stderr
    to_node: [OwnedFd; 2],
    is_on: bool,
}

impl Diary {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let pipe = Arc::new(Pipe { reader, turn: Mutex::default() });
        let read = pipe.clone();
        let forward = move || -> io::Result<()> {
            loop {
                poll(&mut [PollFd::new(&read.reader, PollFlags::IN)], None).ok();
                read.pass_on()?;
            }
        };
        without_signals(|| {
            std::thread::Builder::new().name("parhive-diary".into()).spawn(forward)
        })?;
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let to_node = [stdout.as_fd().try_clone_to_owned()?, stderr.as_fd().try_clone_to_owned()?];
        Ok(Self { pipe, writer, to_node, is_on: false })
    }

    pub fn turn(&mut self, on: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.is_on, on) != on {
            dup2_stdout(if on { &self.writer } else { &self.to_node[0] })?;
            dup2_stderr(if on { &self.writer } else { &self.to_node[1] })?;
        }
        Ok(())
    }

    /// Returns once all that has been written is sent.
    pub fn flush(&self) -> io::Result<()> {
        self.pipe.pass_on()
    }
}
