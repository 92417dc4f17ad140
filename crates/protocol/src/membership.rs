//! Between a job manager and a node that has joined it.
//!
//! A node keeps each `Printed` and `Ended` until a `Stored` covers it, and sends what it has kept
//! again after it reconnects. The manager drops repeats.

use parhive_core::model::{
    Attempt, JobId, Launch, NodeProperties, Outcome, Output, TaskOptions, Time, Work, WorkerSample,
};
pub use parhive_core::queue::NodeAvailability;
use parhive_core::{Error, ErrorId, messages};

use crate::NodeEndpoint;
use crate::spmd::SpmdGroup;

messages! {
    /// From a job manager to a node.
    ToMember in ToMemberEnvelope, oneof = "ToMember", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10" {
        /// Comes before the first `Start` of its job on each connection.
        Prepare(Box<PrepareJob>) = "1",
        Start(Box<StartAttempt>) = "2",
        /// Kills an attempt. The node does not report its end.
        Stop(Attempt) = "3",
        /// The node may stop this job's workers and remove its files.
        Release(JobId) = "4",
        /// The first so many reports on this connection are on the manager's disk.
        Stored(u64) = "5",
        /// Each side sends one whenever it has been silent for a while.
        Heartbeat(()) = "6",
        Control(NodeControl) = "7",
        /// The first message: the connection's idle timeout, in milliseconds.
        Welcome(u64) = "8",
        /// A pool's client cannot reach the node, so the node must connect to the manager and send
        /// `AcceptTunnel`.
        OpenTunnel(TunnelRequest) = "9",
        /// Answered by `Report`.
        Inspect(Inspection) = "10",
    }
}

messages! {
    /// From a node to its job manager.
    FromMember in FromMemberEnvelope, oneof = "FromMember", tags = "1, 2, 3, 4, 5, 6" {
        Printed(Output) = "1",
        Ended(Outcome) = "2",
        Heartbeat(()) = "3",
        Availability(NodeAvailability) = "4",
        /// The node has ended its tasks, and exits once the manager closes the connection.
        Leaving(()) = "5",
        Report(NodeReport) = "6",
    }
}

/// How many heartbeat intervals fit in a connection's idle timeout.
pub const HEARTBEATS_PER_TIMEOUT: u32 = 3;

/// What a node says of itself each time it connects.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Hello {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub host: String,
    /// Stays across restarts, and tells this node from another that wants its name.
    #[prost(fixed64, tag = "3")]
    pub identity: u64,
    /// Changes each time the node's process starts.
    #[prost(fixed64, tag = "4")]
    pub incarnation: u64,
    #[prost(message, required, tag = "5")]
    pub availability: NodeAvailability,
    /// The attempts that the node is running, or has still to report.
    #[prost(message, repeated, tag = "6")]
    pub held: Vec<HeldAttempt>,
    /// The jobs whose files the node has.
    #[prost(uint64, repeated, tag = "7")]
    pub jobs: Vec<JobId>,
    #[prost(message, required, tag = "8")]
    pub endpoint: NodeEndpoint,
    #[prost(message, required, tag = "9")]
    pub properties: NodeProperties,
}

/// Asks a node what its workers are doing.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Inspection {
    /// The node returns this in its report. It is 0 if no caller waits for that.
    #[prost(uint64, tag = "1")]
    pub id: u64,
    /// The other nodes that this one should try to reach, by name.
    #[prost(btree_map = "string, message", tag = "2")]
    pub probe_targets: std::collections::BTreeMap<String, NodeEndpoint>,
}

/// What a node and its workers are doing at one moment.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeReport {
    /// The id of the inspection that this answers.
    #[prost(uint64, tag = "1")]
    pub inspection: u64,
    #[prost(string, tag = "2")]
    pub node: String,
    #[prost(message, repeated, tag = "3")]
    pub workers: Vec<WorkerSample>,
    /// When it was sent, by the node's clock.
    #[prost(uint64, tag = "4")]
    pub sent: Time,
    /// When it arrived, by the manager's clock.
    #[prost(uint64, tag = "5")]
    pub received: Time,
    /// By node name: why the probe of that node failed; empty if it succeeded.
    #[prost(btree_map = "string, string", tag = "7")]
    pub probes: std::collections::BTreeMap<String, String>,
    #[prost(message, required, tag = "8")]
    pub machine: MachineLoad,
    /// If the workers belong to one pool, the id of the process that serves it on the client's
    /// machine.
    #[prost(uint32, tag = "9")]
    pub pool: u32,
}

/// The load on a whole machine, including other users' processes.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct MachineLoad {
    /// The load average of the last minute.
    #[prost(double, tag = "1")]
    pub load: f64,
    /// In bytes.
    #[prost(uint64, tag = "2")]
    pub free_memory: u64,
}

/// Asks a node to open its end of a tunnel through the manager.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct TunnelRequest {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    /// A random number that pairs the node's connection with the client's.
    #[prost(fixed64, tag = "2")]
    pub id: u64,
}

/// An attempt that a node is running, or has still to report.
#[derive(Clone, PartialEq, prost::Message)]
pub struct HeldAttempt {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    /// `None` if the attempt has lost its worker.
    #[prost(string, optional, tag = "2")]
    pub worker: Option<String>,
}

/// What a node needs before it can run a job's tasks.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct PrepareJob {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub launch: Launch,
    /// Lets the job's tasks act as its owner while it runs.
    #[prost(bytes = "vec", tag = "3")]
    pub token: Vec<u8>,
}

impl std::fmt::Debug for PrepareJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the launch of job {}", self.job)
    }
}

/// Starts an attempt on a worker.
#[derive(Clone, PartialEq, prost::Message)]
pub struct StartAttempt {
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
    pub group: Option<SpmdGroup>,
}

/// An admin's change to a node, which the manager passes on.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeControl {
    #[prost(string, tag = "1")]
    pub node: String,
    /// The names of workers to add.
    #[prost(string, repeated, tag = "2")]
    pub add: Vec<String>,
    /// The names of workers to remove.
    #[prost(string, repeated, tag = "3")]
    pub remove: Vec<String>,
    /// Stops the node itself.
    #[prost(bool, tag = "4")]
    pub stops: bool,
    /// Workers that are removed or stopped finish their tasks first.
    #[prost(bool, tag = "5")]
    pub drains: bool,
    /// The node adds workers, or removes its last ones, until it has this many.
    #[prost(uint32, optional, tag = "6")]
    pub size: Option<u32>,
    /// If true, the node keeps running but takes no new tasks. If false, it takes them again.
    #[prost(bool, optional, tag = "7")]
    pub is_paused: Option<bool>,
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
