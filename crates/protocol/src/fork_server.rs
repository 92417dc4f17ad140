//! Between a node and a fork server: the clean process from which workers or commands are forked.

use parhive_core::model::Variable;

/// Asks for a new process. For a worker, the packet carries the descriptors of its socket, its
/// claims, its stdout, its stderr and its mailbox, if any. For a command, it carries the descriptor
/// for the output.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Fork {
    /// The fork server returns this in its answer.
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(uint32, tag = "2")]
    pub threads: u32,
    /// Whatever the process starts must end with it, even what leaves its process group.
    #[prost(bool, tag = "3")]
    pub owns_descendants: bool,
    /// The program and its arguments; empty for a worker.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub command: Vec<Vec<u8>>,
    /// The working folder.
    #[prost(bytes = "vec", tag = "5")]
    pub folder: Vec<u8>,
    #[prost(message, repeated, tag = "6")]
    pub variables: Vec<Variable>,
    /// The `cgroup.procs` file to which the process adds itself; empty for none.
    #[prost(bytes = "vec", tag = "7")]
    pub control_group: Vec<u8>,
}

parhive_core::messages! {
    /// What a fork server reports to its node.
    FromForkServer in FromForkServerEnvelope, oneof = "FromForkServer", tags = "1, 2" {
        Forked(crate::node::WorkerReady) = "1",
        Ended(ChildExited) = "2",
    }
}

/// A forked process has exited.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct ChildExited {
    /// The number by which `Forked` has named the process.
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// The status as `wait` reports it.
    #[prost(int32, tag = "2")]
    pub status: i32,
    /// The most memory that the process has used.
    #[prost(uint64, tag = "3")]
    pub peak_bytes: u64,
}
