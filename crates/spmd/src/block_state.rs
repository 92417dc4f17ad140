//! One worker's state in a block: its inbox, its flow control, and the counts that the deadlock
//! detector needs. No I/O.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use parhive_core::Error;
use parhive_protocol::spmd::{BlockedReceive, CollectiveCall, Content, SpmdGroup, WaitReport};
use parhive_transport::QueuedPayload;

use crate::deadlock_detector::{Conclusion, DeadlockDetector};
use crate::inbox::{Inbox, Label};

/// The flow-control window, in bytes. A send never waits while the receiver has less than this from
/// the same sender still to receive.
pub const SEND_WINDOW: u64 = 1 << 30;
/// A receiver returns credit to a sender once it has received messages of this total cost.
const CREDIT: u64 = SEND_WINDOW / 16;
/// The most messages that fit in the window, however small they are.
const MAX_MESSAGES: u64 = 1 << 16;

/// How much of the window a message uses.
pub fn cost_of(bytes: u64) -> u64 {
    bytes.max(SEND_WINDOW / MAX_MESSAGES)
}

/// A message that waits in the inbox.
pub struct HeldMessage {
    pub value: QueuedPayload,
    pub cost: u64,
    /// Set if it belongs to a collective.
    pub round: Option<CollectiveCall>,
}

/// Flow control with one other worker.
#[derive(Default)]
struct FlowControl {
    /// The cost of the messages sent to it, for which it has returned no credit yet.
    outstanding: u64,
    /// The cost of the messages received from it, for which it has had no credit yet.
    uncredited: u64,
}

pub struct BlockState {
    pub group: SpmdGroup,
    pub inbox: Inbox<HeldMessage>,
    /// The counts to report to the deadlock detector. Its `wait` is always `None`.
    status: WaitReport,
    flow_control: BTreeMap<u32, FlowControl>,
    /// Counts the messages that can end a wait.
    pub arrivals: u64,
    /// Once set, every wait in the block fails with it.
    pub failure: Option<Error>,
    /// The deadlock detector has confirmed that all workers have left the block.
    pub is_finished: bool,
    /// On the first worker, a warning about messages that nobody received.
    pub warning: Option<Error>,
    /// Only the first worker's is used.
    detector: DeadlockDetector,
    /// Control messages that are due to be sent, each with its receiver.
    pub unsent: Vec<(u32, Content)>,
}

impl BlockState {
    pub fn new(group: SpmdGroup) -> Self {
        Self {
            detector: DeadlockDetector::new(group.addresses.len() as u32),
            group,
            inbox: Inbox::new(),
            status: WaitReport::default(),
            flow_control: BTreeMap::new(),
            arrivals: 0,
            failure: None,
            is_finished: false,
            warning: None,
            unsent: Vec::new(),
        }
    }

    /// A report for the deadlock detector. With no `wait`, it says that this worker has left.
    pub fn status(&self, wait: Option<BlockedReceive>) -> Content {
        Content::WaitReport(WaitReport { wait, ..self.status.clone() }.into())
    }

    /// Numbers the next collective, and adds its name to the digest that workers compare.
    pub fn begin_round(&mut self, name: String) -> CollectiveCall {
        let WaitReport { last_collective: round, digest, .. } = &mut self.status;
        *digest = BuildHasherDefault::<DefaultHasher>::default().hash_one((*digest, &name));
        *round = CollectiveCall { number: round.number + 1, name };
        round.clone()
    }

    /// Lets the block go on after a failure.
    pub fn clear_failure(&mut self) {
        (self.failure, self.detector) =
            (None, DeadlockDetector::new(self.group.addresses.len() as u32));
    }

    pub fn has_room_at(&self, to: u32) -> bool {
        self.flow_control.get(&to).is_none_or(|flow| flow.outstanding < SEND_WINDOW + CREDIT)
    }

    pub fn note_sent(&mut self, to: u32, content: &Content, bytes: u64) {
        let tally = self.status.counts.entry(to).or_default();
        tally.user_sent += u64::from(matches!(content, Content::UserValue(_)));
        tally.sent += 1;
        self.flow_control.entry(to).or_default().outstanding += cost_of(bytes);
    }

    pub fn note_taken(&mut self, from: u32, held: &HeldMessage) {
        let (tally, flow) = (
            self.status.counts.entry(from).or_default(),
            self.flow_control.entry(from).or_default(),
        );
        tally.user_received += u64::from(held.round.is_none());
        flow.uncredited += held.cost;
        if flow.uncredited >= CREDIT {
            tally.sent += 1;
            self.unsent.push((from, Content::Credit(std::mem::take(&mut flow.uncredited))));
        }
    }

    /// Puts a value in the inbox, or acts on a control message.
    pub fn deliver(&mut self, from: u32, content: Content, value: QueuedPayload, cost: u64) {
        match content {
            Content::UserValue(tag) => {
                self.inbox.put(from, Label::Tag(tag), HeldMessage { value, cost, round: None })
            }
            Content::CollectiveValue(round) => {
                self.inbox.put(from, Label::Share, HeldMessage { value, cost, round: Some(round) })
            }
            Content::Credit(credit) => {
                let flow = self.flow_control.entry(from).or_default();
                flow.outstanding = flow.outstanding.saturating_sub(credit);
            }
            Content::WaitReport(status) => return self.run_detector(from, *status),
            Content::Abort(error) => return self.failure = self.failure.take().or(Some(error)),
            Content::AllFinished(()) => return self.is_finished = true,
        }
        self.status.counts.entry(from).or_default().arrived += 1;
        self.arrivals += 1;
    }

    fn run_detector(&mut self, from: u32, status: WaitReport) {
        match self.detector.on_status(from, status) {
            Some(Conclusion::Fault(rank, error)) => self.unsent.push((rank, Content::Abort(error))),
            Some(Conclusion::Finished(warning)) => {
                let all = 0..self.group.addresses.len() as u32;
                self.unsent.extend(all.map(|rank| (rank, Content::AllFinished(()))));
                self.warning = warning;
            }
            None => {}
        }
    }
}
