//! Between a job manager and a node that has joined it.
//!
//! A node keeps each `Printed` and `Ended` until a `Stored` covers it, and sends what it has kept
//! again after it reconnects. The manager drops repeats.

use parhive_core::model::{
    Attempt, JobId, Launch, Outcome, Output, TaskOptions, Time, Traits, Vitals, Work,
};
pub use parhive_core::queue::Roster;
use parhive_core::{Error, ErrorId, messages};

use crate::Door;
use crate::spmd::Company;

messages! {
    ToMember in ToMemberEnvelope, oneof = "ToMember", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10" {
        /// Comes before the first `Start` of its job on each connection.
        Prepare(Box<Prepare>) = "1",
        Start(Box<Start>) = "2",
        /// The attempt is not reported.
        Stop(Attempt) = "3",
        Release(JobId) = "4",
        /// This many reports of this connection are durable.
        Stored(u64) = "5",
        /// Each side sends one whenever it has been silent for a while.
        Heartbeat(()) = "6",
        Order(NodeOrder) = "7",
        /// The first message: the milliseconds of silence after which to give the connection up.
        Welcome(u64) = "8",
        /// A pool's client cannot reach the node, which is to connect and `Answer`.
        CallBack(CallBack) = "9",
        /// Answered by `Findings`.
        Examine(Examination) = "10",
    }
}

messages! {
    FromMember in FromMemberEnvelope, oneof = "FromMember", tags = "1, 2, 3, 4, 5, 6" {
        Printed(Output) = "1",
        Ended(Outcome) = "2",
        Heartbeat(()) = "3",
        Roster(Roster) = "4",
        /// The node has ended its tasks, and exits once the manager closes the connection.
        Leaving(()) = "5",
        Findings(Findings) = "6",
    }
}

/// How many heartbeats fit in the silence that ends a connection.
pub const HEARTBEATS: u32 = 3;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Hello {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub host: String,
    /// Stays across restarts, and tells this node from another that wants its name.
    #[prost(fixed64, tag = "3")]
    pub identity: u64,
    #[prost(fixed64, tag = "4")]
    pub incarnation: u64,
    #[prost(message, required, tag = "5")]
    pub roster: Roster,
    #[prost(message, repeated, tag = "6")]
    pub held: Vec<Held>,
    #[prost(uint64, repeated, tag = "7")]
    pub jobs: Vec<JobId>,
    #[prost(message, required, tag = "8")]
    pub door: Door,
    #[prost(message, required, tag = "9")]
    pub traits: Traits,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Examination {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// The other nodes that it is to knock at.
    #[prost(btree_map = "string, message", tag = "2")]
    pub doors: std::collections::BTreeMap<String, Door>,
}

/// What a node sees now.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Findings {
    /// Its examination's.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(string, tag = "2")]
    pub node: String,
    #[prost(message, repeated, tag = "3")]
    pub workers: Vec<Vitals>,
    /// By its own clock.
    #[prost(uint64, tag = "4")]
    pub sent: Time,
    /// By the manager's.
    #[prost(uint64, tag = "5")]
    pub received: Time,
    /// By node: why the knock there failed, or nothing.
    #[prost(btree_map = "string, string", tag = "7")]
    pub knocks: std::collections::BTreeMap<String, String>,
    #[prost(message, required, tag = "8")]
    pub machine: Machine,
    /// Set if the workers are one pool's: the process on the client's machine that serves it.
    #[prost(uint32, tag = "9")]
    pub pool: u32,
}

/// With all that runs on it, for anyone.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Machine {
    /// The load average of the last minute.
    #[prost(double, tag = "1")]
    pub load: f64,
    #[prost(uint64, tag = "2")]
    pub free_memory: u64,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct CallBack {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(fixed64, tag = "2")]
    pub number: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Held {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    /// `None` if the attempt has lost it.
    #[prost(string, optional, tag = "2")]
    pub worker: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Prepare {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub launch: Launch,
    /// Lets the job's tasks act as its owner while it runs.
    #[prost(bytes = "vec", tag = "3")]
    pub token: Vec<u8>,
}

impl std::fmt::Debug for Prepare {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the launch of job {}", self.job)
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Start {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    #[prost(string, tag = "2")]
    pub worker: String,
    #[prost(message, required, tag = "3")]
    pub options: TaskOptions,
    #[prost(message, required, tag = "4")]
    pub work: Work,
    /// For a task of an spmd job.
    #[prost(message, optional, tag = "5")]
    pub company: Option<Company>,
}

/// An admin's change to a node, which the manager passes on.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeOrder {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(string, repeated, tag = "2")]
    pub add: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub remove: Vec<String>,
    /// The node itself ends.
    #[prost(bool, tag = "4")]
    pub stops: bool,
    /// What is removed or stopped first finishes its task.
    #[prost(bool, tag = "5")]
    pub drains: bool,
    /// It adds workers, or removes its last, until it has this many.
    #[prost(uint32, optional, tag = "6")]
    pub size: Option<u32>,
    /// Whether it takes no new task, and yet stays.
    #[prost(bool, optional, tag = "7")]
    pub rests: Option<bool>,
}

/// The most workers of one node.
pub const MAX_WORKERS: usize = 4096;

/// Names of managers, nodes, workers and users also name files, and appear in logs.
pub fn check_name(kind: &str, name: &str) -> Result<(), Error> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.@ ".contains(c);
    let starts_well = name.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    if starts_well && name.chars().all(is_allowed) && !name.ends_with(' ') && name.len() <= 128 {
        return Ok(());
    }
    let message = format!(
        "{name:?} cannot be the name of a {kind}. Use up to 128 letters, digits, spaces and the \
         signs _ - . @, and begin with a letter or a digit."
    );
    Err(Error::new(ErrorId::InvalidName, message))
}
