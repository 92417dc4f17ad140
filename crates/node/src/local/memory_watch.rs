//! Watches the machine's memory for a local job, and records why the job's tasks wait.

use parhive_core::model::WaitCause;
use parhive_core::{Result, units};
use parhive_store::now;

use super::LocalJob;
use crate::process_monitor;

impl LocalJob {
    pub(super) fn watch_memory(&mut self) -> Result<()> {
        // With no task running, ignore a shortage: slow progress is better than none.
        let is_running = self.runner.queue.progress(self.runner.job)?.1.running > 0;
        let shortage = process_monitor::shortage(self.runner.memory).filter(|_| is_running);
        if std::mem::replace(&mut self.shortage, shortage) != shortage {
            self.offer_slots();
        }
        Ok(())
    }

    /// Records why tasks wait. The queue knows only this job's workers, so this adds who has the
    /// others.
    pub(super) fn explain(&mut self) -> Result<()> {
        let Some(reason) = self.runner.queue.reason(self.runner.job, now()) else { return Ok(()) };
        let (held, wanted) = (self.slots.held().count(), self.wanted_slots()?);
        let holders = || {
            self.slots
                .holders(self.workers)
                .into_iter()
                .map(|(job, count)| format!("{count} with {job}"))
        };
        let (cause, text) = match reason {
            _ if held < wanted.min(self.workers) => {
                let own = (held > 0).then(|| format!("{held} with its own tasks"));
                let busy = units::some_of(own.into_iter().chain(holders()), ", ");
                let ahead = if self.slots.is_behind_another() {
                    " An earlier job waits ahead of it."
                } else {
                    ""
                };
                let all = units::count(self.workers, "worker");
                (
                    WaitCause::Busy,
                    format!(
                        "this machine's jobs share {all}: {busy}.{ahead} It goes on as their tasks end, or if you cancel one."
                    ),
                )
            }
            reason => (reason.cause(), reason.to_string()),
        };
        self.runner.recorder.write_reason(cause.as_ref(), text);
        Ok(())
    }
}
