//! Forks workers for the node, and reports how each ends.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use parhive_wire::Link;
use parhive_wire::claims::Claims;
use parhive_wire::message::node::Ready;
use parhive_wire::message::template::{Ended, Fork, FromTemplate};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, getpid, kill_process_group, set_parent_process_death_signal, setpgid,
};

use crate::orders::Worker;
use crate::threads;

/// How long idle workers get to flush their files when the pool closes.
const GRACE: Duration = Duration::from_millis(500);
/// Octave's signal thread can win a race for SIGCHLD, and then no alarm rings.
const LOOK_ANYWAY: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Returns a worker in each forked child, and `None` in the template once the node has gone.
pub fn serve_as_template() -> io::Result<Option<Worker>> {
    let mut node = Link::from_parent()?;
    let mut children = Children::new()?;
    loop {
        let mut sources =
            [PollFd::new(&node, PollFlags::IN), PollFd::new(&children.alarm, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, Some(&LOOK_ANYWAY)))?;
        let asked = !sources[0].revents().is_empty();
        for ended in children.reap() {
            // If the node has gone, the next read says so.
            node.send(&FromTemplate::Ended(ended).sealed()).ok();
        }
        if !asked {
            continue;
        }
        let Some(packet) = node.receive::<Fork>()? else {
            return children.end_all().map(|()| None);
        };
        let Some(child) = children.fork()? else {
            return become_worker(packet.message, packet.descriptors).map(Some);
        };
        let ready = Ready { worker: child as u32, slot: packet.message.slot };
        node.send(&FromTemplate::Forked(ready).sealed()).ok();
    }
}

pub fn exit_at_once() -> ! {
    signal_hook::low_level::exit(0)
}

fn become_worker(fork: Fork, descriptors: Vec<OwnedFd>) -> io::Result<Worker> {
    let [socket, claims, stdout, stderr]: [OwnedFd; 4] =
        descriptors.try_into().map_err(|_| io::Error::other("too many files are open"))?;
    rustix::stdio::dup2_stdout(stdout)?;
    rustix::stdio::dup2_stderr(stderr)?;
    // Octave's handlers would save a workspace file, or hide the signal behind an exit status.
    for signal in [libc::SIGHUP, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: restoring a default action installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    threads::set_count(fork.threads);
    Ok(Worker::new(socket.into(), Claims::open(&File::from(claims))?, fork))
}

struct Children {
    living: BTreeSet<i32>,
    /// Readable once a child has ended.
    alarm: UnixStream,
    handler: signal_hook::SigId,
}

impl Children {
    fn new() -> io::Result<Self> {
        let (alarm, bell) = UnixStream::pair()?;
        alarm.set_nonblocking(true)?;
        let handler = signal_hook::low_level::pipe::register(libc::SIGCHLD, bell)?;
        Ok(Self { living: BTreeSet::new(), alarm, handler })
    }

    /// The child's id, or `None` in the child, which leads a process group of its own.
    fn fork(&mut self) -> io::Result<Option<i32>> {
        let template = getpid();
        // SAFETY: Octave's only other thread waits for signals, and holds no lock.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                setpgid(None, None)?;
                set_parent_process_death_signal(Some(Signal::KILL))?;
                signal_hook::low_level::unregister(self.handler);
                match rustix::process::getppid() == Some(template) {
                    true => Ok(None),
                    false => Err(io::Error::other("the template has gone")),
                }
            }
            child => {
                // The child does the same; the group exists whichever comes first.
                setpgid(Pid::from_raw(child), Pid::from_raw(child)).ok();
                self.living.insert(child);
                Ok(Some(child))
            }
        }
    }

    fn reap(&mut self) -> Vec<Ended> {
        while self.alarm.read(&mut [0; 64]).is_ok_and(|length| length > 0) {}
        std::iter::from_fn(|| self.wait(libc::WNOHANG)).collect()
    }

    /// Collects one child, and ends the commands that it left running.
    fn wait(&mut self, options: i32) -> Option<Ended> {
        // SAFETY: `rusage` is plain data, and `wait4` only writes to the two places given.
        let (child, status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            (libc::wait4(-1, &mut status, options, &mut usage), status, usage)
        };
        kill_group(self.living.take(&child)?);
        Some(Ended { worker: child as u32, status, peak_bytes: usage.ru_maxrss as u64 * 1024 })
    }

    fn end_all(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + GRACE;
        while !self.living.is_empty()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            retry_on_intr(|| poll(&mut [PollFd::new(&self.alarm, PollFlags::IN)], Some(&left)))?;
            self.reap();
        }
        self.living.iter().copied().for_each(kill_group);
        while self.wait(0).is_some() {}
        Ok(())
    }
}

fn kill_group(leader: i32) {
    if let Some(group) = Pid::from_raw(leader) {
        // An empty group is the usual case.
        kill_process_group(group, Signal::KILL).ok();
    }
}
