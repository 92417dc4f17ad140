//! Between a pool's client and a node, or the gateway that stands for several. A worker's number
//! tells it from the one that replaces it in the same slot.

use parhive_core::model::{JobId, JobSpec, LoopProgress, Site, Submitter, Vitals};
use parhive_core::{Error, messages};

use crate::Access;
use crate::spmd::Address;
use crate::worker::Enlistment;

messages! {
    ToNode in ToNodeEnvelope, oneof = "ToNode", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10" {
        Start(Box<Start>) = "1",
        /// Answered by [`FromNode::TakenBack`].
        TakeBack(ChunkSize) = "2",
        /// As Ctrl-C, to the worker and the commands that it runs. Answered by
        /// [`FromNode::Interrupted`].
        Interrupt(u32) = "3",
        Kill(u32) = "4",
        /// Every worker is idle. Answered by [`FromNode::Settled`] once their output is sent.
        Settle(()) = "5",
        /// The payload is a tar archive, which replaces the last one of this name.
        Files(Vec<u8>) = "6",
        /// Answered by [`FromNode::Examined`].
        Examine(u32) = "7",
        /// A line for the log of the pool's job, if it has one.
        Remark(String) = "8",
        /// For a gateway: whether the pool has fallen idle, or is in use again.
        Idle(bool) = "9",
        /// For those who watch the pool. It has no iterations once the loop is over.
        Progress(LoopProgress) = "10",
    }
}

messages! {
    FromNode in FromNodeEnvelope, oneof = "FromNode", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11" {
        /// Carries the socket to the worker.
        Ready(Ready) = "1",
        /// The payload is whole lines.
        Output(Output) = "2",
        TakenBack(ChunkSize) = "3",
        Died(PostMortem) = "4",
        Settled(()) = "5",
        /// The node gives up.
        Failed(Error) = "6",
        Interrupted(u32) = "7",
        /// The pool has this many slots. It comes before the first `Ready`.
        Granted(Grant) = "8",
        /// What the pool waits for, while it starts.
        Waits(String) = "9",
        Warning(Error) = "10",
        Examined(Box<Examined>) = "11",
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Start {
    /// The command that starts a template: Octave with the package loaded.
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub octave: Vec<Vec<u8>>,
    #[prost(uint32, tag = "2")]
    pub workers: u32,
    #[prost(uint32, tag = "3")]
    pub threads: u32,
    /// For a gateway: its job manager.
    #[prost(message, optional, tag = "4")]
    pub manager: Option<Access>,
    /// The job to make there. A private node reads only its needs.
    #[prost(message, required, tag = "5")]
    pub spec: JobSpec,
    /// Set if the client is the lead task of a batch job, whose pool this is.
    #[prost(message, optional, tag = "6")]
    pub job: Option<Enlistment>,
    #[prost(message, required, tag = "7")]
    pub submitter: Submitter,
    /// Set if its nodes are to come from a scheduler.
    #[prost(message, optional, tag = "8")]
    pub site: Option<Site>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Examined {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(message, required, tag = "2")]
    pub vitals: Vitals,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Grant {
    #[prost(uint32, tag = "1")]
    pub slots: u32,
    /// 0 for a pool on this machine.
    #[prost(uint64, tag = "2")]
    pub job: JobId,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct ChunkSize {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(uint32, tag = "2")]
    pub chunk: u32,
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Ready {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// Counts from 0.
    #[prost(uint32, tag = "2")]
    pub slot: u32,
    #[prost(message, required, tag = "3")]
    pub address: Address,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Output {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    #[prost(bool, tag = "2")]
    pub is_stderr: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PostMortem {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// Such as "was killed by SIGSEGV".
    #[prost(string, tag = "2")]
    pub cause: String,
    #[prost(uint64, tag = "3")]
    pub peak_bytes: u64,
    #[prost(string, tag = "4")]
    pub end_of_stderr: String,
    /// The chunk that it was running, or 0, and how many of its iterations had begun.
    #[prost(uint32, tag = "5")]
    pub chunk: u32,
    #[prost(uint64, tag = "6")]
    pub begun: u64,
    /// It was taken away through no fault of what it ran, and no replacement need follow.
    #[prost(bool, tag = "7")]
    pub is_withdrawn: bool,
    /// The `file.m:line` that it had reached in the outermost code, if any.
    #[prost(string, tag = "8")]
    pub place: String,
}
