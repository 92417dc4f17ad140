//! Between a node and a template: the pristine process that workers or commands are forked from.

use parhive_core::model::Variable;

/// Asks for a worker, and carries its socket, its claims, its stdout, its stderr and any
/// mailbox. Or it asks for a command, and carries its output.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Fork {
    /// Comes back in the answer.
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(uint32, tag = "2")]
    pub threads: u32,
    /// Whatever the process starts must end with it, even what leaves its process group.
    #[prost(bool, tag = "3")]
    pub owns_descendants: bool,
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub command: Vec<Vec<u8>>,
    #[prost(bytes = "vec", tag = "5")]
    pub folder: Vec<u8>,
    #[prost(message, repeated, tag = "6")]
    pub variables: Vec<Variable>,
    /// The `cgroup.procs` file that the process is to enter itself in; empty for none.
    #[prost(bytes = "vec", tag = "7")]
    pub control_group: Vec<u8>,
}

parhive_core::messages! {
    FromTemplate in FromTemplateEnvelope, oneof = "FromTemplate", tags = "1, 2" {
        Forked(crate::node::Ready) = "1",
        Ended(Ended) = "2",
    }
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Ended {
    #[prost(uint32, tag = "1")]
    pub worker: u32,
    /// As `wait` reports it.
    #[prost(int32, tag = "2")]
    pub status: i32,
    #[prost(uint64, tag = "3")]
    pub peak_bytes: u64,
}
