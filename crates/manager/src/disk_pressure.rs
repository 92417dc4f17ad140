//! What the manager does about a disk that is full or failing. It takes no new work and no output,
//! and starts no task, so that its reserve is left for results and for deleting jobs.

use std::time::{Duration, Instant};

use parhive_core::{Error, Result};

use crate::manager::Manager;

// RENAME: RETRY_INTERVAL
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// How long the clean-up of deleted jobs may delay the next request.
// RENAME: CLEANUP_SLICE
const TIDY_SLICE: Duration = Duration::from_millis(100);

impl Manager {
    /// Undoes the open transaction.
    // RENAME: handle_disk_failure
    pub fn run_short(&mut self, error: &Error) {
        self.journal.roll_back();
        self.note_shortage(error);
    }

    fn note_shortage(&mut self, error: &Error) {
        self.report_trouble(error);
        self.shortage = Some(Instant::now() + LOOK_AGAIN);
    }

    pub fn take_reserve(&mut self) -> Result<()> {
        self.journal.take_reserve().inspect_err(|error| self.note_shortage(error))?;
        if self.shortage.take().is_some() {
            tracing::info!("the disk can be used again");
            self.trouble = None;
            self.signals.has_changed.notify_one();
            self.signals.may_have_room.notify_waiters();
        }
        Ok(())
    }

    pub fn require_room(&mut self) -> Result<()> {
        if self.shortage.is_some() { self.take_reserve() } else { Ok(()) }
    }

    /// Cleans up deleted jobs, and retakes the reserve when that is due. No transaction may be
    /// open.
    // RENAME: reclaim_space
    pub fn make_room(&mut self) {
        let is_due = self.shortage.map(|next_look| next_look <= Instant::now());
        if self.is_untidy
            && is_due != Some(false)
            && let Err(error) = self.tidy()
        {
            return self.run_short(&error);
        }
        if is_due == Some(true) && !self.is_untidy {
            // The shortage goes on if this fails.
            self.take_reserve().ok();
        }
    }

    /// Also ends the wait before the next try for the reserve, since a deleted job may have been
    /// all that filled the disk.
    // RENAME: schedule_cleanup
    pub fn tidy_soon(&mut self) {
        self.is_untidy = true;
        self.shortage = self.shortage.map(|_| Instant::now());
        self.signals.may_have_room.notify_waiters();
    }

    // RENAME: clean_up
    fn tidy(&mut self) -> Result<()> {
        let began = Instant::now();
        while self.journal.tidy()? {
            if began.elapsed() > TIDY_SLICE {
                self.signals.has_changed.notify_one();
                return Ok(());
            }
        }
        self.is_untidy = false;
        if self.shortage.is_some() {
            self.journal.shrink();
        }
        Ok(())
    }
}
