//! What a pool looks for as time passes: futures that have stalled, and its own idleness.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parhive_core::model::{LoopProgress, Vitals};
use parhive_core::stall::Peers;
use parhive_core::{Error, ErrorId, Result};
use parhive_protocol::node::ToNode;

use super::{Dispatcher, Duty};
use crate::callbacks;
use crate::stall_detector::stall_warning;

/// The times of so many functions are remembered.
const MOST_FUNCTIONS: usize = 1000;

pub struct Vigil {
    /// A future's peers are those that call the same function.
    peers: BTreeMap<u64, Peers>,
    /// The end of the last use that the gateway knows of; `None` if it takes the pool to be in use.
    told: Option<Instant>,
}

impl Default for Vigil {
    /// A gateway takes a new pool to be idle.
    fn default() -> Self {
        Self { peers: BTreeMap::new(), told: Some(Instant::now()) }
    }
}

impl Vigil {
    pub fn future_took(&mut self, function: u64, time: Duration) {
        if self.peers.len() >= MOST_FUNCTIONS && !self.peers.contains_key(&function) {
            self.peers.pop_first();
        }
        self.peers.entry(function).or_default().add(1, time);
    }
}

impl Dispatcher {
    pub(super) fn keep_vigil(&mut self) -> Result<()> {
        for worker in self.workers() {
            if let Duty::Call(call) = &worker.duty
                && !call.is_reported
                && call.began.elapsed() > call.order.patience
            {
                self.node.tell(ToNode::Examine(worker.number))?;
            }
        }
        let last_use = (!self.is_busy()).then_some(self.last_used);
        match std::mem::replace(&mut self.vigil.told, last_use) == last_use {
            true => Ok(()),
            false => self.node.tell(ToNode::Idle(last_use.is_some())),
        }
    }

    pub(super) fn future_examined(&mut self, slot: usize, vitals: Vitals) -> Result<()> {
        let Some(message) = self.judge(slot, vitals) else { return Ok(()) };
        callbacks::warn_soon(Error::new(ErrorId::FutureStalled, &message));
        self.remark(&message)
    }

    fn judge(&mut self, slot: usize, vitals: Vitals) -> Option<String> {
        let Duty::Call(call) = &self.slots[slot].worker.as_ref()?.duty else { return None };
        let order = &call.order;
        let running = self.workers().filter_map(|worker| match &worker.duty {
            Duty::Call(it) if it.order.function == order.function => Some(it.began.elapsed()),
            _ => None,
        });
        let median = self.vigil.peers.get(&order.function).and_then(|it| it.median(running));
        // The answer may be about the worker's last future.
        let is_due = !call.is_reported && call.began.elapsed() > order.patience;
        let what = |_: &str| format!("future {}", call.id());
        let message = stall_warning(what, vitals, call.began.elapsed(), order.patience, median)
            .filter(|_| is_due)?;
        if let Duty::Call(call) = &mut self.slots[slot].worker.as_mut()?.duty {
            call.is_reported = true;
        }
        Some(message)
    }

    /// Copies a warning to the log of the pool's job, if it has one.
    pub fn remark(&self, warning: &str) -> Result<()> {
        self.node.tell(ToNode::Remark(format!("{}{warning}", parhive_core::stall::WARNING)))
    }

    pub fn show_progress(&self, progress: LoopProgress) -> Result<()> {
        self.node.tell(ToNode::Progress(progress))
    }
}
