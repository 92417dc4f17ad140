//! Between one worker and its pool's client, or its node if it serves a job.
//! Each variant says what its payload holds.

use parhive_core::model::{Attempt, Launch, Seat, TaskError, WorkKind};
use parhive_parfor::code::LoopCode;

use super::messages;
use crate::Access;

messages! {
    ToWorker in ToWorkerEnvelope, oneof = "ToWorker", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9" {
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
        /// The launch's `interpreter`. It comes once, before the first task.
        Job(Box<JobSetup>) = "7",
        /// The function of the next task.
        Function(()) = "8",
        /// The task's arguments. Answered by `Done` or `Failed`.
        Task(TaskOrder) = "9",
    }
}

messages! {
    FromWorker in FromWorkerEnvelope, oneof = "FromWorker", tags = "1, 2, 3, 4, 5, 6" {
        /// The chunk's assignments and operands, or the task's outputs.
        Done(Done) = "1",
        /// The error of the user's code.
        Raised(()) = "2",
        /// The loop cannot go on in parallel, for this reason.
        Serial(String) = "3",
        /// Interrupted, or skipped after an earlier failure.
        Stopped(()) = "4",
        NeedGlobal(String) = "5",
        Failed(TaskError) = "6",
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

#[derive(Clone, PartialEq, prost::Message)]
pub struct JobSetup {
    #[prost(message, required, tag = "1")]
    pub launch: Launch,
    /// The folder on this node that holds the attached files, each under its path on the client.
    #[prost(bytes = "vec", tag = "2")]
    pub copies: Vec<u8>,
    #[prost(message, required, tag = "3")]
    pub seat: Seat,
    #[prost(message, required, tag = "4")]
    pub origin: Origin,
}

/// How a task reaches the cluster that it runs on.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Origin {
    #[prost(message, optional, tag = "1")]
    pub manager: Option<Access>,
    /// If there is no manager, the `JobStorageLocation`.
    #[prost(bytes = "vec", tag = "2")]
    pub storage: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct TaskOrder {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    #[prost(enumeration = "WorkKind", tag = "2")]
    pub kind: i32,
    #[prost(uint32, tag = "3")]
    pub outputs: u32,
}
