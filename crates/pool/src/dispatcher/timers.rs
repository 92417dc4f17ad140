//! The pool's periodic checks: for futures that have stalled, and for its own idleness.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parhive_core::model::{LoopProgress, WorkerSample};
use parhive_core::stall::DurationHistogram;
use parhive_core::{Error, ErrorId, Result};
use parhive_protocol::node::ToNode;

use super::Dispatcher;
use super::worker_table::WorkerState;
use crate::deferred;
use crate::stall_detector::stall_warning;

/// Run times are remembered for this many functions.
const MAX_FUNCTIONS: usize = 1000;

pub struct Monitor {
    /// A future's peers are those that call the same function.
    peers: BTreeMap<u64, DurationHistogram>,
    /// When the pool fell idle, as last reported to the gateway. `None` if it was reported as busy.
    reported_idle: Option<Instant>,
}

impl Default for Monitor {
    /// A gateway assumes that a new pool is idle.
    fn default() -> Self {
        Self { peers: BTreeMap::new(), reported_idle: Some(Instant::now()) }
    }
}

impl Monitor {
    pub fn record_duration(&mut self, function: u64, time: Duration) {
        if self.peers.len() >= MAX_FUNCTIONS && !self.peers.contains_key(&function) {
            self.peers.pop_first();
        }
        self.peers.entry(function).or_default().add(1, time);
    }
}

impl Dispatcher {
    pub(super) fn check_stalls_and_idleness(&mut self) -> Result<()> {
        for worker in self.table.workers() {
            if let WorkerState::Call(call) = &worker.state
                && !call.is_reported
                && call.began.elapsed() > call.order.stall_timeout
            {
                self.node.send(ToNode::Inspect(worker.id.number))?;
            }
        }
        let last_use = (!self.is_busy()).then_some(self.last_used);
        match std::mem::replace(&mut self.monitor.reported_idle, last_use) == last_use {
            true => Ok(()),
            false => self.node.send(ToNode::Idle(last_use.is_some())),
        }
    }

    pub(super) fn on_future_examined(&mut self, slot: usize, vitals: WorkerSample) -> Result<()> {
        let Some(message) = self.stall_message(slot, vitals) else { return Ok(()) };
        deferred::warn(Error::new(ErrorId::FutureStalled, &message));
        self.log_warning(&message)
    }

    fn stall_message(&mut self, slot: usize, vitals: WorkerSample) -> Option<String> {
        let WorkerState::Call(call) = &self.table[slot].worker.as_ref()?.state else { return None };
        let order = &call.order;
        let running = self.table.workers().filter_map(|worker| match &worker.state {
            WorkerState::Call(it) if it.order.function == order.function => {
                Some(it.began.elapsed())
            }
            _ => None,
        });
        let median = self.monitor.peers.get(&order.function).and_then(|it| it.median(running));
        // The node's answer may be about the worker's previous future.
        let is_due = !call.is_reported && call.began.elapsed() > order.stall_timeout;
        let what = |_: &str| format!("future {}", call.id());
        let message =
            stall_warning(what, vitals, call.began.elapsed(), order.stall_timeout, median)
                .filter(|_| is_due)?;
        if let WorkerState::Call(call) = &mut self.table[slot].worker.as_mut()?.state {
            call.is_reported = true;
        }
        Some(message)
    }

    /// Copies a warning to the log of the pool's job, if it has one.
    pub fn log_warning(&self, warning: &str) -> Result<()> {
        self.node.send(ToNode::AppendLog(format!("{}{warning}", parhive_core::stall::WARNING)))
    }

    pub fn show_progress(&self, progress: LoopProgress) -> Result<()> {
        self.node.send(ToNode::Progress(progress))
    }
}
