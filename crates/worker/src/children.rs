//! The processes that a fork server has forked, and all that they start in turn.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use parhive_protocol::fork_server::ChildExited;
use parhive_sys::children::{self, ExitNotifier, Reaped};
use parhive_sys::poll::{self, Interest};

/// How long idle workers get to flush their files when the node has gone.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

pub struct Children {
    running: BTreeSet<u32>,
    /// Readable once a child has ended.
    pub exits: ExitNotifier,
    adopts_orphans: bool,
}

impl Children {
    pub fn new() -> io::Result<Self> {
        Ok(Self { running: BTreeSet::new(), exits: ExitNotifier::new()?, adopts_orphans: false })
    }

    /// Returns the child's id, or `None` in the child, which leads a process group of its own.
    ///
    /// A child that `owns_descendants` adopts the orphans below it, so nothing can leave its tree.
    /// When it ends they pass to this process, which can tell them from those of its other children.
    pub fn fork(&mut self, owns_descendants: bool) -> io::Result<Option<u32>> {
        let fork_server = std::process::id();
        if owns_descendants && !std::mem::replace(&mut self.adopts_orphans, true) {
            children::adopt_orphans()?;
        }
        // SAFETY: Octave's only other thread waits for signals, and holds no lock.
        if let Some(child) = unsafe { children::fork() }? {
            // The child does the same, so the group exists whichever of the two runs first.
            children::make_group_leader(child).ok();
            self.running.insert(child);
            return Ok(Some(child));
        }
        children::make_group_leader(std::process::id())?;
        children::die_with_parent()?;
        if owns_descendants {
            children::adopt_orphans()?;
        }
        self.exits.disable();
        match std::os::unix::process::parent_id() == fork_server {
            true => Ok(None),
            false => Err(io::Error::other("the fork server has gone")),
        }
    }

    /// Reaps the children that have ended, and kills the commands that they left running.
    pub fn reap(&mut self) -> Vec<ChildExited> {
        self.exits.clear();
        let mut ended = Vec::new();
        while let Some(Reaped { id, status, peak_bytes }) = children::try_reap() {
            if self.running.remove(&id) {
                children::kill_group(id);
                ended.push(ChildExited { worker: id, status, peak_bytes });
            }
        }
        if self.adopts_orphans && !ended.is_empty() {
            children::end_children_except(&self.running);
        }
        ended
    }

    /// Gives the children a grace period in which to exit, and then kills the rest.
    pub fn end_all(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + GRACE_PERIOD;
        while !self.running.is_empty()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            poll::wait_through_signals([(self.exits.as_fd(), Interest::Read)], Some(left))?;
            self.reap();
        }
        self.running.iter().copied().for_each(children::kill_group);
        children::end_children_except(&BTreeSet::new());
        Ok(())
    }
}
