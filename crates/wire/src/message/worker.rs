//! Between a pool's client and one worker. Each variant says what its payload holds.

use parhive_parfor::code::LoopCode;

use super::messages;

messages! {
    ToWorker in ToWorkerEnvelope, oneof = "ToWorker", tags = "1, 2, 3, 4, 5, 6" {
        /// The client's folder, path, settings and command-line functions.
        Environment(()) = "1",
        /// The loop's scope and broadcast variables.
        Loop(LoopCode) = "2",
        /// The chunk's slices. Answered by one of `Done`, `Raised`, `Serial` and `Stopped`.
        Chunk(Chunk) = "3",
        /// The value that `NeedGlobal` asked for.
        Global(()) = "4",
        /// A command for the base workspace. Answered as a chunk is.
        Evaluate(()) = "5",
        /// The loop or command is over.
        End(()) = "6",
    }
}

messages! {
    FromWorker in FromWorkerEnvelope, oneof = "FromWorker", tags = "1, 2, 3, 4, 5" {
        /// The chunk's assignments and operands.
        Done(Done) = "1",
        /// The error of the user's code.
        Raised(()) = "2",
        /// The loop cannot go on in parallel, for this reason.
        Serial(String) = "3",
        /// Interrupted, or skipped after an earlier failure.
        Stopped(()) = "4",
        NeedGlobal(String) = "5",
    }
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Chunk {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(uint64, tag = "2")]
    pub first: u64,
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Done {
    /// Less than was sent, if the node took some back.
    #[prost(uint64, tag = "1")]
    pub count: u64,
    #[prost(uint64, tag = "2")]
    pub nanoseconds: u64,
}
