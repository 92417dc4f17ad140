//! What the manager does about a disk that is full or failing. It takes no new work and no output,
//! and starts no task, so that its reserve is left for results and for deleting jobs.

use std::time::{Duration, Instant};

use parhive_core::{Error, Result};

use crate::manager::Manager;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long the clean-up of deleted jobs may delay the next request.
const CLEANUP_SLICE: Duration = Duration::from_millis(100);

impl Manager {
    /// Undoes the open transaction.
    pub fn handle_disk_failure(&mut self, error: &Error) {
        self.journal.roll_back();
        self.note_shortage(error);
    }

    fn note_shortage(&mut self, error: &Error) {
        self.report_storage_error(error);
        self.reserve_retry_at = Some(Instant::now() + RETRY_INTERVAL);
    }

    pub fn take_reserve(&mut self) -> Result<()> {
        self.journal.take_reserve().inspect_err(|error| self.note_shortage(error))?;
        if self.reserve_retry_at.take().is_some() {
            tracing::info!("the disk can be used again");
            self.storage_error = None;
            self.signals.has_changed.notify_one();
            self.signals.may_have_room.notify_waiters();
        }
        Ok(())
    }

    pub fn require_room(&mut self) -> Result<()> {
        if self.reserve_retry_at.is_some() { self.take_reserve() } else { Ok(()) }
    }

    /// Cleans up deleted jobs, and retakes the reserve when that is due. No transaction may be
    /// open.
    pub fn reclaim_space(&mut self) {
        let is_due = self.reserve_retry_at.map(|next_look| next_look <= Instant::now());
        if self.needs_cleanup
            && is_due != Some(false)
            && let Err(error) = self.clean_up()
        {
            return self.handle_disk_failure(&error);
        }
        if is_due == Some(true) && !self.needs_cleanup {
            // The shortage goes on if this fails.
            self.take_reserve().ok();
        }
    }

    /// Also ends the wait before the next try for the reserve, since a deleted job may have been
    /// all that filled the disk.
    pub fn schedule_cleanup(&mut self) {
        self.needs_cleanup = true;
        self.reserve_retry_at = self.reserve_retry_at.map(|_| Instant::now());
        self.signals.may_have_room.notify_waiters();
    }

    fn clean_up(&mut self) -> Result<()> {
        let began = Instant::now();
        while self.journal.clean_up_step()? {
            if began.elapsed() > CLEANUP_SLICE {
                self.signals.has_changed.notify_one();
                return Ok(());
            }
        }
        self.needs_cleanup = false;
        if self.reserve_retry_at.is_some() {
            self.journal.shrink();
        }
        Ok(())
    }
}
