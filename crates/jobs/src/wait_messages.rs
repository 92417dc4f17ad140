//! The messages that a wait prints: why its job does not advance, and which tasks have stalled.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use parhive_core::model::{JobLogEntry, JobStatus, TaskCounts, Time, WaitCause};
use parhive_core::{Error, ErrorId, Result, lock, stall};
use parhive_interp::host::{Host, explain_after};

/// The times of the warnings that this process has shown, each with its text.
static SHOWN: Mutex<BTreeSet<(Time, String)>> = Mutex::new(BTreeSet::new());

pub struct WaitMessages {
    counts: TaskCounts,
    /// When the counts last changed.
    advanced: Instant,
    /// Each cause is explained once, even if its figures change.
    explained: BTreeSet<String>,
    warnings: u32,
}

impl WaitMessages {
    pub fn new() -> Self {
        Self {
            counts: TaskCounts::default(),
            advanced: Instant::now(),
            explained: BTreeSet::new(),
            warnings: 0,
        }
    }

    pub fn update(
        &mut self,
        host: &dyn Host,
        job: &JobStatus,
        read_log: impl FnOnce() -> Result<Vec<JobLogEntry>>,
    ) -> Result<()> {
        if std::mem::replace(&mut self.counts, job.counts) != job.counts {
            self.advanced = Instant::now();
        } else if self.advanced.elapsed() >= explain_after()
            && let Some(reason) = job.reason().filter(|_| !job.waits_for(WaitCause::Starting))
            && self.explained.insert(job.wait_cause.clone())
        {
            host.print(true, format!("{reason}\n").as_bytes());
        }
        if std::mem::replace(&mut self.warnings, job.warnings) != job.warnings {
            for note in read_log()? {
                if let Some(text) = note.text.strip_prefix(stall::WARNING)
                    && lock(&SHOWN).insert((note.time, text.into()))
                {
                    host.warn(Error::new(ErrorId::TaskStalled, text));
                }
            }
        }
        Ok(())
    }
}
