//! The nodes that have joined: their connections, and the deadlines of those that are disconnected.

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
    /// The id of this connection, which tells it from the node's next.
    pub link: u64,
    pub identity: u64,
    /// The incarnation that this one displaced. If that comes back, the two are clones.
    pub displaced: Option<u64>,
    // RENAME: token
    pub warrant: Warrant,
    pub address: String,
    // RENAME: endpoint
    pub door: Door,
    /// The jobs whose `Prepare` has been sent on this connection.
    pub prepared: BTreeSet<JobId>,
    /// How many reports have arrived on this connection.
    pub reports: u64,
}

pub struct Members {
    pub timeout: Duration,
    pub connected: BTreeMap<String, Member>,
    /// When each disconnected node will be declared lost.
    pub deadlines: BTreeMap<String, Instant>,
    /// When each recently lost node was declared lost. It stays until it comes back or an admin
    /// stops it.
    pub lost: BTreeMap<String, Time>,
    /// The nodes that have reported since the last commit.
    // RENAME: unacknowledged
    pub unanswered: BTreeSet<String>,
    pub links: u64,
    // RENAME: last_inspection
    pub examinations: u64,
    /// The reports that have arrived for a waiting caller, by inspection and node.
    pub awaited: BTreeMap<u64, BTreeMap<String, Findings>>,
}

impl Members {
    pub fn new(timeout: Duration) -> Self {
        let (connected, deadlines, lost, unanswered, awaited) = Default::default();
        Self { timeout, connected, deadlines, lost, unanswered, links: 0, examinations: 0, awaited }
    }

    /// A connection that is silent for this long is closed, and its node is suspect.
    // RENAME: idle_timeout
    pub fn longest_silence(&self) -> Duration {
        self.timeout / 2
    }

    /// Closes all connections, and gives these nodes a deadline to reconnect.
    pub fn expect_only<'a>(&mut self, nodes: impl Iterator<Item = &'a String>) {
        self.connected.clear();
        self.deadlines = nodes.map(|node| (node.clone(), Instant::now() + self.timeout)).collect();
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.values().min().copied()
    }

    /// Drops the message if the node is disconnected. Its state is reconciled when it reconnects.
    pub fn send(&self, node: &str, message: ToMember) {
        self.connected.get(node).inspect(|member| _ = member.sender.send(message));
    }

    // RENAME: take_acknowledgements
    pub fn take_receipts(&mut self) -> Vec<Receipt> {
        let names = std::mem::take(&mut self.unanswered);
        let members = names.iter().filter_map(|name| self.connected.get(name));
        members.map(|member| Receipt::Stored(member.sender.clone(), member.reports)).collect()
    }
}
