//! The processes that a template has forked, and all that they start in turn.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use parhive_protocol::fork_server::Ended;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, set_child_subreaper,
    set_parent_process_death_signal, setpgid, waitpid,
};

/// How long idle workers get to flush their files when the node has gone.
const GRACE: Duration = Duration::from_millis(500);

pub struct Children {
    living: BTreeSet<i32>,
    /// Readable once a child has ended.
    pub alarm: UnixStream,
    handler: signal_hook::SigId,
    adopts_orphans: bool,
}

impl Children {
    pub fn new() -> io::Result<Self> {
        let (alarm, bell) = UnixStream::pair()?;
        alarm.set_nonblocking(true)?;
        let handler = signal_hook::low_level::pipe::register(libc::SIGCHLD, bell)?;
        Ok(Self { living: BTreeSet::new(), alarm, handler, adopts_orphans: false })
    }

    /// The child's id, or `None` in the child, which leads a process group of its own.
    ///
    /// A child that `owns_descendants` adopts the orphans below it, so nothing can leave its tree.
    /// When it ends they pass to this process, which can tell them from those of its other children.
    pub fn fork(&mut self, owns_descendants: bool) -> io::Result<Option<i32>> {
        let template = getpid();
        if owns_descendants && !std::mem::replace(&mut self.adopts_orphans, true) {
            adopt_orphans()?;
        }
        // SAFETY: Octave's only other thread waits for signals, and holds no lock.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                setpgid(None, None)?;
                set_parent_process_death_signal(Some(Signal::KILL))?;
                if owns_descendants {
                    adopt_orphans()?;
                }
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

    pub fn reap(&mut self) -> Vec<Ended> {
        while self.alarm.read(&mut [0; 64]).is_ok_and(|length| length > 0) {}
        let ended: Vec<_> = std::iter::from_fn(|| self.wait(libc::WNOHANG)).collect();
        if self.adopts_orphans && !ended.is_empty() {
            end_children_except(&self.living);
        }
        ended
    }

    /// Collects one child, and ends the commands that it left running.
    fn wait(&mut self, options: i32) -> Option<Ended> {
        loop {
            // SAFETY: `rusage` is plain data, and `wait4` only writes to the two places given.
            let (child, status, usage) = unsafe {
                let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
                (libc::wait4(-1, &mut status, options, &mut usage), status, usage)
            };
            if self.living.remove(&child) {
                kill_group(child as u32);
                let peak_bytes = usage.ru_maxrss as u64 * 1024;
                return Some(Ended { worker: child as u32, status, peak_bytes });
            } else if child <= 0 {
                return None;
            }
        }
    }

    pub fn end_all(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + GRACE;
        while !self.living.is_empty()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            retry_on_intr(|| poll(&mut [PollFd::new(&self.alarm, PollFlags::IN)], Some(&left)))?;
            self.reap();
        }
        self.living.iter().for_each(|&child| kill_group(child as u32));
        end_children_except(&BTreeSet::new());
        Ok(())
    }
}

pub fn kill_group(leader: u32) {
    if let Some(group) = Pid::from_raw(leader as i32) {
        // An empty group is the usual case.
        kill_process_group(group, Signal::KILL).ok();
    }
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Kills and collects this process's other children. If it adopts orphans, that takes in all their
/// descendants, one generation after another.
pub fn end_children_except(spared: &BTreeSet<i32>) {
    loop {
        // Orphans pass to the first thread.
        let listed = format!("/proc/self/task/{}/children", std::process::id());
        let listed = std::fs::read_to_string(listed).unwrap_or_default();
        let children = listed.split_whitespace().filter_map(|child| child.parse().ok());
        let strays = children.filter(|child| !spared.contains(child)).filter_map(Pid::from_raw);
        // One that runs as another user, as under sudo, cannot be ended from here.
        let killed: Vec<_> = strays.filter(|&it| kill_process(it, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        for stray in killed {
            retry_on_intr(|| waitpid(Some(stray), WaitOptions::empty())).ok();
        }
    }
}
