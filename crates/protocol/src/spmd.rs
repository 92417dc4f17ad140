//! Between the workers of one spmd block or communicating job. Ranks count from 0.

use std::collections::BTreeMap;

use parhive_core::model::TaskId;
use parhive_core::{Error, messages};

use crate::NodeEndpoint;

/// Where a worker receives messages.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MailboxAddress {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(message, required, tag = "2")]
    pub endpoint: NodeEndpoint,
    /// The number of the worker's mailbox on that node.
    #[prost(uint32, tag = "3")]
    pub mailbox: u32,
}

/// The workers of one block, as seen by one of them.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SpmdGroup {
    /// The block's id. It rises from one block to the next, and is never 0.
    #[prost(uint64, tag = "1")]
    pub block: u64,
    /// The rank of the worker that receives this.
    #[prost(uint32, tag = "2")]
    pub rank: u32,
    /// Every worker's address, by rank.
    #[prost(message, repeated, tag = "3")]
    pub addresses: Vec<MailboxAddress>,
}

impl SpmdGroup {
    /// The group for task `own` of an spmd job, given all the job's tasks with their nodes.
    pub fn of_job(
        own: TaskId,
        tasks: &[(TaskId, &String)],
        endpoint: impl Fn(&str) -> NodeEndpoint,
    ) -> Self {
        let address = |&(mailbox, node): &(TaskId, &String)| MailboxAddress {
            node: node.clone(),
            endpoint: endpoint(node),
            mailbox,
        };
        let rank = tasks.partition_point(|task| task.0 < own) as u32;
        Self { block: 1, rank, addresses: tasks.iter().map(address).collect() }
    }
}

/// A message from one worker to another.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SpmdMessage {
    #[prost(uint64, tag = "1")]
    pub block: u64,
    /// The sender's rank.
    #[prost(uint32, tag = "2")]
    pub from: u32,
    #[prost(message, required, tag = "3")]
    pub content: ContentEnvelope,
    /// Set only on the way from the sender to its own node, which forwards the message.
    #[prost(message, optional, tag = "4")]
    pub route: Option<MessageRoute>,
}

/// Where a node must forward a message.
#[derive(Clone, PartialEq, prost::Message)]
pub struct MessageRoute {
    #[prost(message, required, tag = "1")]
    pub to: MailboxAddress,
    /// The mailbox to notify if the message may have been lost.
    #[prost(uint32, tag = "2")]
    pub sender: u32,
}

messages! {
    /// What a message between workers holds.
    Content in ContentEnvelope, oneof = "Content", tags = "1, 2, 3, 4, 5, 6" {
        /// The user's value, with its tag.
        UserValue(u32) = "1",
        /// A value within a collective.
        CollectiveValue(CollectiveCall) = "2",
        /// Flow control: the receiver has consumed messages of this total cost.
        Credit(u64) = "3",
        /// For the first worker, which runs the deadlock detector.
        WaitReport(Box<WaitReport>) = "4",
        /// The block has failed, as by a deadlock.
        Abort(Error) = "5",
        /// From the deadlock detector: every worker has left the block.
        AllFinished(()) = "6",
    }
}

/// One call of a collective.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CollectiveCall {
    /// Counts from 1.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// Such as "a broadcast from worker 2". It must be the same on all workers.
    #[prost(string, tag = "2")]
    pub name: String,
}

/// The state of a worker that is blocked until a message comes, or that has left its block.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WaitReport {
    /// `None` once the worker has left the block.
    #[prost(message, optional, tag = "1")]
    pub wait: Option<BlockedReceive>,
    /// By the rank of the other worker.
    #[prost(btree_map = "uint32, message", tag = "2")]
    pub counts: BTreeMap<u32, MessageCounts>,
    /// The worker's latest collective call.
    #[prost(message, required, tag = "3")]
    pub last_collective: CollectiveCall,
    /// A hash of the names of all its collective calls.
    #[prost(fixed64, tag = "4")]
    pub digest: u64,
}

/// What a worker is waiting for.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BlockedReceive {
    /// The rank that it expects a message from; `None` for any.
    #[prost(uint32, optional, tag = "1")]
    pub source: Option<u32>,
    /// Such as "a message with tag 7 from".
    #[prost(string, tag = "2")]
    pub what: String,
    /// `file.m:line`
    #[prost(string, tag = "3")]
    pub location: String,
    #[prost(bool, tag = "4")]
    pub is_collective: bool,
}

/// How many messages have passed between a worker and one other.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct MessageCounts {
    /// Messages sent, of every kind that can end a wait.
    #[prost(uint64, tag = "1")]
    pub sent: u64,
    /// Messages of those kinds that have arrived.
    #[prost(uint64, tag = "2")]
    pub arrived: u64,
    /// Messages that the user's code has sent.
    #[prost(uint64, tag = "3")]
    pub user_sent: u64,
    /// Messages that the user's code has received.
    #[prost(uint64, tag = "4")]
    pub user_received: u64,
}
