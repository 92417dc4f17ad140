//! Asks nodes what their workers are doing: for a caller, and to find stalled tasks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use parhive_core::model::Vitals;
use parhive_core::stall;
use parhive_protocol::Door;
use parhive_protocol::membership::{Examination, Findings, ToMember};
use parhive_store::now;
use tokio::time::{sleep, timeout};

use crate::caller::Caller;
use crate::manager::{Manager, Shared};

// RENAME: REPORT_TIMEOUT
const PATIENCE: Duration = Duration::from_secs(2);
// RENAME: REPORT_TIMEOUT_WITH_PROBES
const PATIENCE_WITH_KNOCKS: Duration = Duration::from_secs(6);
/// Each node probes this many of the nodes that follow it by name.
// RENAME: PROBES_PER_NODE
const NEIGHBOURS: usize = 16;

// RENAME: poll_for_stalls
pub async fn look_for_stalls(manager: &Shared) -> Infallible {
    loop {
        sleep(stall::LOOK_EVERY).await;
        let mut manager = manager.borrow_mut();
        for node in manager.queue.suspects(now()) {
            manager.members.send(&node, ToMember::Examine(Examination::default()));
        }
    }
}

impl Manager {
    /// Returns the inspection's id.
    // RENAME: begin_inspection
    fn begin_examination(&mut self, with_probes: bool) -> u64 {
        self.members.examinations += 1;
        let (number, all) = (self.members.examinations, &self.members.connected);
        let doors: Vec<(String, Door)> =
            all.iter().map(|(name, it)| (name.clone(), it.door.clone())).collect();
        for (place, name) in all.keys().enumerate() {
            let others = doors[place + 1..].iter().chain(&doors[..place]);
            let listening = others.filter(|(_, door)| !door.address.is_empty());
            let doors = listening.take(if with_probes { NEIGHBOURS } else { 0 }).cloned().collect();
            self.members.send(name, ToMember::Examine(Examination { number, doors }));
        }
        self.members.awaited.insert(number, BTreeMap::new());
        number
    }

    // RENAME: has_all_reports
    fn has_all_findings(&self, number: u64) -> bool {
        let has_answered =
            |node| self.members.awaited.get(&number).is_some_and(|it| it.contains_key(node));
        self.members.connected.keys().all(has_answered)
    }

    /// Removes code and commands from a sample, unless the caller may read their job.
    fn hide_from(&self, caller: &Caller, vitals: &mut Vitals) {
        let job = vitals.attempt.and_then(|attempt| self.queue.progress(attempt.job).ok());
        if !job.is_some_and(|(job, _)| caller.may_read(&job.owner)) {
            (vitals.work, vitals.command, vitals.stack, vitals.current_loop) = Default::default();
        }
    }
}

// RENAME: inspect_all
pub async fn examine_all(manager: &Shared, caller: &Caller, with_probes: bool) -> Vec<Findings> {
    let number = manager.borrow_mut().begin_examination(with_probes);
    let signals = manager.borrow().signals.clone();
    let all_in = async {
        while !manager.borrow().has_all_findings(number) {
            signals.has_findings.notified().await;
        }
    };
    timeout(if with_probes { PATIENCE_WITH_KNOCKS } else { PATIENCE }, all_in).await.ok();
    let mut manager = manager.borrow_mut();
    let mut all: Vec<_> =
        manager.members.awaited.remove(&number).unwrap_or_default().into_values().collect();
    all.iter_mut().flat_map(|node| &mut node.workers).for_each(|it| manager.hide_from(caller, it));
    all
}
