//! Between one worker and its pool's client, or its node if it serves a job.
//! A variant's comment describes the payload that is sent with it, not its field.

use parhive_core::model::{Attempt, Launch, TaskError, WorkKind, WorkerLocation};
use parhive_core::{Error, messages};
use parhive_parfor::code::LoopCode;

use crate::Access;
use crate::spmd::SpmdGroup;

messages! {
    /// From a pool's client, or a node, to a worker.
    ToWorker in ToWorkerEnvelope, oneof = "ToWorker", tags = "1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20" {
        /// The client's settings and command-line functions.
        Environment(Box<ClientEnvironment>) = "1",
        /// The loop's scope and broadcast variables.
        Loop(LoopCode) = "2",
        /// The chunk's slices. Answered by one of `Done`, `Raised`, `Serial` and `Stopped`.
        Chunk(Chunk) = "3",
        /// A command for the base workspace. Answered as a chunk is.
        Evaluate(()) = "5",
        /// The loop or command is over, or an interrupt has been dealt with.
        End(()) = "6",
        /// The launch's `interpreter`. It comes once, before the first task.
        Job(Box<JobSetup>) = "7",
        /// The function of the next task.
        Function(()) = "8",
        /// The task's arguments. Answered by `Done` or `Failed`.
        Task(RunTask) = "9",
        /// The first message, from the worker's node: the pool belongs to this job.
        PoolJob(Box<PoolJobSetup>) = "10",
        /// A future's function and arguments, in a cell array; with its number of outputs. Answered
        /// by `Done` or `Failed`.
        Call(u32) = "11",
        /// Flow control: the client has consumed posts with this total [`cost_of_post`].
        PostsConsumed(u64) = "12",
        /// A value for the worker's own queue of this number.
        Post(u64) = "13",
        /// What `NeedConstant` asked for; nothing if it has been deleted.
        Constant(()) = "14",
        /// The client has let go of this constant, or of this entry of a Composite.
        Release(u64) = "15",
        /// The next block or task runs together with this group.
        Join(SpmdGroup) = "16",
        /// The block's scope and plain variables. Answered as a chunk is.
        Block(RunBlock) = "17",
        /// Asks for the Composite entry with this key. Answered like `Call`.
        Fetch(u64) = "18",
        /// The value of a new Composite entry with this key. Answered like `Call`.
        Store(u64) = "19",
        /// What the `NeedState` of this number asked for.
        State(u64) = "20",
    }
}

messages! {
    /// From a worker to its pool's client, or to its node.
    FromWorker in FromWorkerEnvelope, oneof = "FromWorker", tags = "1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13" {
        /// The chunk's assignments and operands, or the task's outputs.
        Done(Done) = "1",
        /// The error of the user's code.
        Raised(()) = "2",
        /// The loop cannot go on in parallel, for this reason.
        Serial(String) = "3",
        /// Interrupted, or skipped after an earlier failure.
        Stopped(()) = "4",
        Failed(TaskError) = "6",
        /// Text that the future has printed.
        Printed(()) = "7",
        /// A value for the queue of this number.
        Post(u64) = "8",
        /// The queue of this number was made on this worker.
        OwnsQueue(u64) = "9",
        /// Asks for the value of this constant.
        NeedConstant(u64) = "10",
        /// The running block has changed this setting, such as "path". A replacement worker would
        /// lack the change.
        ChangedSetUp(String) = "13",
        /// Which of the client's globals or other state it needs.
        NeedState(StateRequest) = "11",
        /// This iteration is about to do what must not be done twice.
        SideEffect(u64) = "12",
    }
}

impl ToWorker {
    /// Whether the worker replies. It applies only while a loop or block has reserved the worker.
    pub fn expects_reply(&self) -> bool {
        matches!(
            self,
            Self::Chunk(_) | Self::Evaluate(()) | Self::Block(_) | Self::Fetch(_) | Self::Store(_)
        )
    }
}

/// A worker's `send` blocks while its unconsumed posts cost this much.
pub const POST_WINDOW: u64 = 16 << 20;

pub fn cost_of_post(bytes: u64) -> u64 {
    const MAX_POSTS: u64 = 1024;
    bytes.max(POST_WINDOW / MAX_POSTS)
}

/// The folder, path and environment of a pool's client. In a list of folders, a colon follows each.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ClientEnvironment {
    /// The environment variables, each as `NAME=value` and a zero byte.
    #[prost(bytes = "vec", tag = "1")]
    pub variables: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub folder: Vec<u8>,
    /// The folders for the front of the path.
    #[prost(bytes = "vec", tag = "3")]
    pub path_front: Vec<u8>,
    /// The rest of the path. If it is empty, the worker uses its own, with `packages` loaded.
    #[prost(bytes = "vec", tag = "4")]
    pub path: Vec<u8>,
    #[prost(string, repeated, tag = "5")]
    pub packages: Vec<String>,
    /// For a worker on another machine, in place of `folder` and `path_front`.
    #[prost(message, optional, tag = "6")]
    pub launch: Option<Launch>,
    /// Counts the times that files have been sent.
    #[prost(uint64, tag = "7")]
    pub shipments: u64,
    /// The paths of the attached files.
    #[prost(bytes = "vec", repeated, tag = "8")]
    pub attached: Vec<Vec<u8>>,
    /// The client's `AnswerAsToolbox` setting, for a worker that does not get the client's path.
    #[prost(bool, tag = "9")]
    pub answers_as_toolbox: bool,
    #[prost(message, required, tag = "10")]
    pub revisions: Revisions,
}

/// The revision at which the client last changed its folder and each variable. From this, a worker
/// learns even of a change that was undone while it was idle, so all workers drop their own values
/// alike.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Revisions {
    #[prost(uint64, tag = "1")]
    pub folder: u64,
    /// Each is `NAME=revision` and a zero byte.
    #[prost(bytes = "vec", tag = "2")]
    pub variables: Vec<u8>,
}

/// The job that a pool's worker belongs to.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PoolJobSetup {
    #[prost(message, required, tag = "1")]
    pub job: JobSetup,
    #[prost(message, required, tag = "2")]
    pub attempt: Attempt,
    /// The folder on this node that holds the files that the pool's client sends.
    #[prost(bytes = "vec", tag = "3")]
    pub copies: Vec<u8>,
}

/// A range of a loop's iterations, for one worker.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Chunk {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    /// The index of the first iteration, from 0.
    #[prost(uint64, tag = "2")]
    pub first: u64,
    #[prost(uint64, tag = "3")]
    pub count: u64,
    /// The loop variable's value in iteration 0.
    #[prost(double, tag = "4")]
    pub origin: f64,
    /// How much the loop variable grows with each iteration.
    #[prost(double, tag = "5")]
    pub step: f64,
}

/// A worker asks for a global or other shared state of the client's.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct StateRequest {
    /// The answer carries this id.
    #[prost(uint64, tag = "1")]
    pub id: u64,
    /// If above 0, the version of the state that was listed when the work began.
    #[prost(sint64, tag = "2")]
    pub version: i64,
}

/// How many of the slowest iterations are recorded for a chunk, and so for a loop.
pub const MAX_SLOWEST_ITERATIONS: usize = 5;

/// How long one iteration took.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, prost::Message)]
pub struct IterationTime {
    #[prost(uint64, tag = "1")]
    pub nanoseconds: u64,
    #[prost(uint64, tag = "2")]
    pub iteration: u64,
}

/// A chunk, block, call or task has succeeded.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Done {
    /// The iterations that ran: fewer than were sent, if the node took some back.
    #[prost(uint64, tag = "1")]
    pub count: u64,
    #[prost(uint64, tag = "2")]
    pub nanoseconds: u64,
    #[prost(message, repeated, tag = "3")]
    pub slowest: Vec<IterationTime>,
    /// The worker's memory in bytes after the chunk. It is measured only now and then, and is
    /// otherwise 0.
    #[prost(uint64, tag = "4")]
    pub memory: u64,
    /// After a block: the size and class of each output, or nothing where it is unset.
    #[prost(string, repeated, tag = "5")]
    pub output_summaries: Vec<String>,
    #[prost(message, optional, tag = "6")]
    pub warning: Option<Error>,
    /// The worker has printed nothing since its node last flushed its output.
    #[prost(bool, tag = "7")]
    pub is_quiet: bool,
    /// The chunk's last iteration has had a side effect.
    #[prost(bool, tag = "8")]
    pub had_side_effect: bool,
}

/// A variable, and the key under which a worker keeps its value between blocks.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CompositeBinding {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub key: u64,
}

/// An spmd block for a worker to run.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RunBlock {
    /// The source of a function whose body is the block's. Empty for an operation on distributed
    /// arrays.
    #[prost(bytes = "vec", tag = "1")]
    pub source: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<CompositeBinding>,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<CompositeBinding>,
}

/// What a worker needs before it can run a job's tasks.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobSetup {
    #[prost(message, required, tag = "1")]
    pub launch: Launch,
    /// The folder on this node that holds the attached files, each under its path on the client.
    #[prost(bytes = "vec", tag = "2")]
    pub copies: Vec<u8>,
    #[prost(message, required, tag = "3")]
    pub location: WorkerLocation,
    #[prost(message, required, tag = "4")]
    pub origin: JobOrigin,
}

/// How a task reaches the cluster that it runs on.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobOrigin {
    #[prost(message, optional, tag = "1")]
    pub manager: Option<Access>,
    /// The `JobStorageLocation`, if the job has a folder. Its manager is then a private one.
    #[prost(bytes = "vec", tag = "2")]
    pub storage: Vec<u8>,
}

/// A task for a worker to run.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct RunTask {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    #[prost(enumeration = "WorkKind", tag = "2")]
    pub kind: i32,
    /// The number of outputs to ask the function for.
    #[prost(uint32, tag = "3")]
    pub outputs: u32,
}
