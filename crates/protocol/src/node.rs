//! Between a pool's client and a node, or the gateway that stands for several. A worker's number
//! tells it from the one that replaces it in the same slot.

use parhive_core::model::{JobId, JobSpec, LoopProgress, SchedulerConfig, Submitter, WorkerSample};
use parhive_core::{Error, messages};

use crate::Access;
use crate::spmd::MailboxAddress;
use crate::worker::PoolJobSetup;

messages! {
    /// From a pool's client to its node or gateway.
    ToNode in ToNodeEnvelope, oneof = "ToNode", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10" {
        Start(Box<StartPool>) = "1",
        /// Shortens a running chunk, so that another worker can have the rest. Answered by
        /// [`FromNode::TakenBack`].
        TakeBack(ChunkSize) = "2",
        /// Sends Ctrl-C to this worker and to the commands that it runs. Answered by
        /// [`FromNode::Interrupted`].
        Interrupt(u32) = "3",
        Kill(u32) = "4",
        /// Sent when every worker is idle. Answered by [`FromNode::OutputFlushed`] once all their
        /// output is sent.
        FlushOutput(()) = "5",
        /// The payload is a tar archive, which replaces the last one of this name.
        Files(Vec<u8>) = "6",
        /// Asks what this worker is doing. Answered by [`FromNode::Inspected`].
        Inspect(u32) = "7",
        /// A line for the log of the pool's job, if it has one.
        AppendLog(String) = "8",
        /// For a gateway: whether the pool has fallen idle, or is in use again.
        Idle(bool) = "9",
        /// The running loop's progress, for monitors of the pool. It has no iterations once the
        /// loop is over.
        Progress(LoopProgress) = "10",
    }
}

messages! {
    /// From a node or gateway to a pool's client.
    FromNode in FromNodeEnvelope, oneof = "FromNode", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11" {
        /// Carries the socket to the worker.
        Ready(WorkerReady) = "1",
        /// The payload is whole lines.
        Output(WorkerOutput) = "2",
        TakenBack(ChunkSize) = "3",
        Died(WorkerDeath) = "4",
        OutputFlushed(()) = "5",
        /// The node cannot go on.
        Failed(Error) = "6",
        Interrupted(u32) = "7",
        /// The pool has this many slots. It comes before the first `Ready`.
        Granted(PoolGrant) = "8",
        /// Why the pool has not started yet.
        Waiting(String) = "9",
        Warning(Error) = "10",
        Inspected(Box<InspectedWorker>) = "11",
    }
}

/// Asks for a pool's workers.
#[derive(Clone, PartialEq, prost::Message)]
pub struct StartPool {
    /// The command that starts a fork server: Octave with the package loaded.
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub octave: Vec<Vec<u8>>,
    #[prost(uint32, tag = "2")]
    pub workers: u32,
    /// Threads for each worker.
    #[prost(uint32, tag = "3")]
    pub threads: u32,
    /// For a gateway: its job manager.
    #[prost(message, optional, tag = "4")]
    pub manager: Option<Access>,
    /// The job that a gateway creates on its job manager. A private node reads only the
    /// requirements.
    #[prost(message, required, tag = "5")]
    pub spec: JobSpec,
    /// Set if the client is the lead task of a batch job, whose pool this is.
    #[prost(message, optional, tag = "6")]
    pub job: Option<PoolJobSetup>,
    #[prost(message, required, tag = "7")]
    pub submitter: Submitter,
    /// Set if the pool's nodes are to come from a scheduler.
    #[prost(message, optional, tag = "8")]
    pub site: Option<SchedulerConfig>,
}

/// What one of the pool's workers is doing.
#[derive(Clone, PartialEq, prost::Message)]
pub struct InspectedWorker {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(message, required, tag = "2")]
    pub sample: WorkerSample,
}

/// How many workers a pool has been given.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct PoolGrant {
    #[prost(uint32, tag = "1")]
    pub slots: u32,
    /// The pool's job; 0 for a pool on this machine.
    #[prost(uint64, tag = "2")]
    pub job: JobId,
}

/// A number of iterations for the chunk that a worker is running.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct ChunkSize {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(uint32, tag = "2")]
    pub chunk: u32,
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

/// A new worker can take work.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WorkerReady {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// The worker's position in the pool, from 0.
    #[prost(uint32, tag = "2")]
    pub slot: u32,
    /// Where other workers send it spmd messages.
    #[prost(message, required, tag = "3")]
    pub address: MailboxAddress,
}

/// Says which worker and stream a payload of text comes from.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct WorkerOutput {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(bool, tag = "2")]
    pub is_stderr: bool,
}

/// How a worker has died, and what it was doing.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WorkerDeath {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// Such as "was killed by SIGSEGV".
    #[prost(string, tag = "2")]
    pub cause: String,
    /// The most memory that it has used.
    #[prost(uint64, tag = "3")]
    pub peak_bytes: u64,
    #[prost(string, tag = "4")]
    pub end_of_stderr: String,
    /// The chunk that it was running, or 0.
    #[prost(uint32, tag = "5")]
    pub chunk: u32,
    /// How many iterations of that chunk had begun.
    #[prost(uint64, tag = "6")]
    pub begun: u64,
    /// The worker was removed through no fault of its work, and might not be replaced.
    #[prost(bool, tag = "7")]
    pub is_withdrawn: bool,
    /// The `file.m:line` that it had reached in the outermost code, if any.
    #[prost(string, tag = "8")]
    pub location: String,
}
