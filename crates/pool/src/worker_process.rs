//! One process of a pool, for whatever depends on that very process and not on its replacement.

use std::sync::{OnceLock, Weak};

use parhive_core::model::Time;
use parhive_protocol::spmd::Address;
use parhive_protocol::worker::ToWorker;
use parhive_transport::Payload;

use crate::peer::Peer;

pub struct Life {
    pub address: Address,
    peer: Weak<Peer>,
    end: OnceLock<(Time, String)>,
}

impl Life {
    pub(crate) fn new(address: Address, peer: Weak<Peer>) -> Self {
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

    /// Has the worker forget the value of this key.
    pub fn release(&self, key: u64) {
        // A socket that fails here fails at its next read too.
        self.peer.upgrade().map(|peer| peer.send(ToWorker::Release(key), &Payload::default()));
    }
}
