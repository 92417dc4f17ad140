//! Between a node and its template: the pristine Octave that workers are forked from.

/// Asks for a worker. Carries its socket, its claims, its stdout and its stderr.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Fork {
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(uint32, tag = "2")]
    pub threads: u32,
}

super::messages! {
    FromTemplate in FromTemplateEnvelope, oneof = "FromTemplate", tags = "1, 2" {
        Forked(super::node::Ready) = "1",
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
