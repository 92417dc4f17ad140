//! The nodes that have joined: their connections, their reports and their silence.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parhive_core::model::{JobId, Time};
use parhive_protocol::Door;
use parhive_protocol::membership::{Findings, ToMember};
use tokio::sync::mpsc;

use crate::caller::Warrant;
use crate::commits::Receipt;

pub struct Member {
    /// Dropping the member closes its connection.
    pub sender: mpsc::UnboundedSender<ToMember>,
    /// Tells this connection from the node's next.
    pub link: u64,
    pub identity: u64,
    /// The incarnation that this one displaced. If that comes back, the two are clones.
    pub displaced: Option<u64>,
    pub warrant: Warrant,
    pub address: String,
    pub door: Door,
    pub prepared: BTreeSet<JobId>,
    pub reports: u64,
}

pub struct Members {
    pub timeout: Duration,
    pub connected: BTreeMap<String, Member>,
    /// When each absent node is given up.
    pub deadlines: BTreeMap<String, Instant>,
    /// When each of the latest was given up, until it comes back or an admin stops it.
    pub lost: BTreeMap<String, Time>,
    /// Those that have reported since the last commit.
    pub unanswered: BTreeSet<String>,
    pub links: u64,
    pub examinations: u64,
    /// By examination and node: the answers for which a caller waits.
    pub awaited: BTreeMap<u64, BTreeMap<String, Findings>>,
}

impl Members {
    pub fn new(timeout: Duration) -> Self {
        let (connected, deadlines, lost, unanswered, awaited) = Default::default();
        Self { timeout, connected, deadlines, lost, unanswered, links: 0, examinations: 0, awaited }
    }

    /// A connection that is silent for this long is closed, and its node is suspect.
    pub fn longest_silence(&self) -> Duration {
        self.timeout / 2
    }

    pub fn expect_only<'a>(&mut self, nodes: impl Iterator<Item = &'a String>) {
        self.connected.clear();
        self.deadlines = nodes.map(|node| (node.clone(), Instant::now() + self.timeout)).collect();
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.values().min().copied()
    }

    /// What an absent node misses is settled when it comes back.
    pub fn send(&self, node: &str, message: ToMember) {
        self.connected.get(node).inspect(|member| _ = member.sender.send(message));
    }

    pub fn take_receipts(&mut self) -> Vec<Receipt> {
        let names = std::mem::take(&mut self.unanswered);
        let members = names.iter().filter_map(|name| self.connected.get(name));
        members.map(|member| Receipt::Stored(member.sender.clone(), member.reports)).collect()
    }
}
