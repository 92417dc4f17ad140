//! One process of a pool, for what is lost when that process is replaced, such as Composites.

use std::sync::{OnceLock, Weak};

use parhive_core::model::Time;
use parhive_core::units;
use parhive_protocol::node::WorkerDeath;
use parhive_protocol::spmd::MailboxAddress;
use parhive_protocol::worker::ToWorker;
use parhive_transport::Payload;

use crate::peer::WorkerLink;

pub struct WorkerProcess {
    pub address: MailboxAddress,
    peer: Weak<WorkerLink>,
    end: OnceLock<(Time, String)>,
}

impl WorkerProcess {
    pub(crate) fn new(address: MailboxAddress, peer: Weak<WorkerLink>) -> Self {
        Self { address, peer, end: OnceLock::new() }
    }

    /// `how` is a sentence.
    pub(crate) fn end(&self, how: String) {
        self.end.get_or_init(|| (parhive_store::now(), how));
    }

    /// When and how it has ended.
    pub fn ending(&self) -> Option<&(Time, String)> {
        self.end.get()
    }

    /// Tells the worker to drop the value of this key.
    pub fn release(&self, key: u64) {
        // A socket that fails here fails at its next read too.
        self.peer.upgrade().map(|peer| peer.send(ToWorker::Release(key), &Payload::default()));
    }
}

/// Sentences for the end of a message about a worker's death.
pub fn death_details(death: &WorkerDeath) -> String {
    let memory = format!(" Its memory peaked at {}.", units::size(death.peak_bytes));
    let memory = if death.peak_bytes > 0 { memory.as_str() } else { "" };
    match death.end_of_stderr.as_str() {
        "" => format!("{memory} It wrote nothing to stderr."),
        text => format!("{memory} Its stderr ended with:\n{text}"),
    }
}
