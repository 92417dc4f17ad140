//! A runner's look at its tasks' health, and its word on why others wait.

use parhive_core::{Result, units};
use parhive_store::now;

use super::Runner;
use crate::observed;

impl Runner {
    pub(super) fn examine(&mut self) -> Result<()> {
        if !self.queue.suspects(now()).is_empty() {
            observed::survey().iter().for_each(|it| _ = self.queue.examined(&self.node, it, now()));
        }
        // A user who has just this machine would rather go on slowly than not at all.
        let is_running = self.queue.progress(self.job)?.1.running > 0;
        let shortage = observed::shortage(self.memory).filter(|_| is_running);
        if std::mem::replace(&mut self.shortage, shortage) != shortage {
            self.offer_slots();
        }
        Ok(())
    }

    /// The queue knows only the workers that this job has, and not who has the others.
    pub(super) fn explain(&mut self) -> Result<()> {
        let Some(reason) = self.queue.reason(self.job, now()) else { return Ok(()) };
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
                    "busy",
                    format!(
                        "this machine's jobs share {all}: {busy}.{ahead} It goes on as their tasks end, or if you cancel one."
                    ),
                )
            }
            reason => (reason.cause(), reason.to_string()),
        };
        if self.told != text && self.folder.tell_reason(cause, &text).is_ok() {
            self.told = text;
        }
        Ok(())
    }
}
