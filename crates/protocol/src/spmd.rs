//! Between the workers of one spmd block or communicating job. Ranks count from 0.

use std::collections::BTreeMap;

use parhive_core::model::TaskId;
use parhive_core::{Error, messages};

use crate::Door;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Address {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(message, required, tag = "2")]
    pub door: Door,
    #[prost(uint32, tag = "3")]
    pub mailbox: u32,
}

/// The workers of one block, as one of them is told.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Company {
    /// It rises from one block to the next, and is never 0.
    #[prost(uint64, tag = "1")]
    pub block: u64,
    #[prost(uint32, tag = "2")]
    pub rank: u32,
    /// By rank.
    #[prost(message, repeated, tag = "3")]
    pub addresses: Vec<Address>,
}

impl Company {
    /// For one task of an spmd job, from all its tasks with their nodes.
    pub fn of_job(own: TaskId, tasks: &[(TaskId, &String)], door: impl Fn(&str) -> Door) -> Self {
        let address = |&(mailbox, node): &(TaskId, &String)| Address {
            node: node.clone(),
            door: door(node),
            mailbox,
        };
        let rank = tasks.partition_point(|it| it.0 < own) as u32;
        Self { block: 1, rank, addresses: tasks.iter().map(address).collect() }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Letter {
    #[prost(uint64, tag = "1")]
    pub block: u64,
    #[prost(uint32, tag = "2")]
    pub from: u32,
    #[prost(message, required, tag = "3")]
    pub content: ContentEnvelope,
    /// Only on the way to the sender's own node.
    #[prost(message, optional, tag = "4")]
    pub route: Option<Route>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Route {
    #[prost(message, required, tag = "1")]
    pub to: Address,
    /// The mailbox that is told if the letter may have been lost.
    #[prost(uint32, tag = "2")]
    pub sender: u32,
}

messages! {
    Content in ContentEnvelope, oneof = "Content", tags = "1, 2, 3, 4, 5, 6" {
        /// The user's value, with its tag.
        Message(u32) = "1",
        /// A value within a collective.
        Share(Round) = "2",
        /// The receiver has taken letters of this cost.
        Credit(u64) = "3",
        /// For the first worker, which is the referee.
        Standing(Box<Standing>) = "4",
        /// The block cannot end well.
        Verdict(Error) = "5",
        /// From the referee: all have left the block.
        Dismissal(()) = "6",
    }
}

/// One call of a collective.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Round {
    /// Counts from 1.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// Such as "a broadcast from worker 2". It must be the same on all workers.
    #[prost(string, tag = "2")]
    pub name: String,
}

/// A worker that can go on only if a letter comes, or that has left its block.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Standing {
    /// `None` once it has left.
    #[prost(message, optional, tag = "1")]
    pub wait: Option<Wait>,
    /// By the other's rank.
    #[prost(btree_map = "uint32, message", tag = "2")]
    pub tallies: BTreeMap<u32, Tally>,
    /// Its latest.
    #[prost(message, required, tag = "3")]
    pub round: Round,
    /// Of the names of all its rounds.
    #[prost(fixed64, tag = "4")]
    pub digest: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Wait {
    /// `None` for any worker.
    #[prost(uint32, optional, tag = "1")]
    pub source: Option<u32>,
    /// Such as "a message with tag 7 from".
    #[prost(string, tag = "2")]
    pub what: String,
    /// `file.m:line`
    #[prost(string, tag = "3")]
    pub place: String,
    #[prost(bool, tag = "4")]
    pub is_collective: bool,
}

/// What has passed between a worker and one other.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Tally {
    /// These two count all letters that can end a wait.
    #[prost(uint64, tag = "1")]
    pub sent: u64,
    #[prost(uint64, tag = "2")]
    pub arrived: u64,
    /// These two count the user's messages.
    #[prost(uint64, tag = "3")]
    pub posted: u64,
    #[prost(uint64, tag = "4")]
    pub taken: u64,
}
