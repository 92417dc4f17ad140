//! The records in a job folder's files.

use parhive_core::model::{
    Blob, JobProgress, JobSpec, Launch, NodeProperties, SchedulerConfig, Submitter, TaskId,
    TaskProgress, TaskSpec, Time,
};
use parhive_core::{Error, messages};

use crate::Process;

messages! {
    /// Something that a client has done to a job.
    Change in ChangeEnvelope, oneof = "Change", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9" {
        Create(Creation) = "1",
        Edit(JobSpec) = "2",
        /// Every task has its id.
        AddTasks(AddedTasks) = "3",
        /// Only the id and the options are set.
        EditTask(Box<TaskSpec>) = "4",
        Submit(Box<Submission>) = "5",
        Cancel(Cancellation) = "6",
        DeleteTask(TaskId) = "7",
        /// A line for the log, from the job's pool.
        AppendLog(String) = "8",
        RunsLost(LostRuns) = "9",
    }
}

messages! {
    /// Something that has happened while a job runs, as its runner records it.
    Event in EventEnvelope, oneof = "Event", tags = "1, 2, 3, 4, 5" {
        Job(JobProgress) = "1",
        Task(Box<TaskEvent>) = "2",
        Log(String) = "3",
        /// The job has started without a worker for this task.
        Dropped(TaskId) = "4",
        /// The last event of a run on a scheduler.
        Closed(RunEnd) = "5",
    }
}

/// The one record in a file under `changes`.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct DatedChange {
    #[prost(uint64, tag = "1")]
    pub time: Time,
    #[prost(message, required, tag = "2")]
    pub change: ChangeEnvelope,
}

/// A record in an `events` file.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct DatedEvent {
    #[prost(uint64, tag = "1")]
    pub time: Time,
    #[prost(message, required, tag = "2")]
    pub event: EventEnvelope,
}

/// A job's first change.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Creation {
    #[prost(string, tag = "1")]
    pub owner: String,
    #[prost(message, required, tag = "2")]
    pub spec: JobSpec,
}

/// Tasks that are added to a job in one change.
#[derive(Clone, PartialEq, prost::Message)]
pub struct AddedTasks {
    #[prost(message, repeated, tag = "1")]
    pub tasks: Vec<TaskSpec>,
}

/// How a job was submitted, and what will run it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Submission {
    #[prost(message, required, tag = "1")]
    pub launch: Launch,
    /// The runner is started first, and runs the job only if it finds itself named here.
    #[prost(message, required, tag = "2")]
    pub runner: Process,
    /// The cluster's `NumWorkers`.
    #[prost(uint32, tag = "3")]
    pub workers: u32,
    #[prost(message, required, tag = "4")]
    pub submitter: Submitter,
    /// The submitter's machine, which runs the job.
    #[prost(message, required, tag = "5")]
    pub machine: NodeProperties,
    /// Set if a scheduler runs the job, and then `runner`, `workers` and `machine` are not.
    #[prost(message, optional, tag = "6")]
    pub scheduler: Option<SchedulerSubmission>,
}

/// How a job was handed to a scheduler.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SchedulerSubmission {
    #[prost(message, required, tag = "1")]
    pub site: SchedulerConfig,
    /// Which try at submitting the job this was. An allocation from any other try does nothing.
    #[prost(uint32, tag = "2")]
    pub number: u32,
    /// The name of the scheduler's cluster. The ids in `batches` are valid only there.
    #[prost(string, tag = "3")]
    pub cluster: String,
    /// The command that starts a fork server.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub octave: Vec<Vec<u8>>,
    #[prost(message, required, tag = "5")]
    pub layout: RunLayout,
    #[prost(message, repeated, tag = "6")]
    pub batches: Vec<Batch>,
}

/// How a job's tasks are shared among its runs, which count from 1.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct RunLayout {
    #[prost(uint32, tag = "1")]
    pub runs: u32,
    /// Workers in each run.
    #[prost(uint32, tag = "2")]
    pub workers: u32,
    /// How many tasks a run takes at a time; 0 if a single run has them all, on any of its nodes.
    #[prost(uint32, tag = "3")]
    pub tasks_per_part: u32,
    /// Each run takes parts until none is left. Otherwise it takes only the part with its own
    /// number.
    #[prost(bool, tag = "4")]
    pub is_packed: bool,
}

/// One job or job array in the scheduler, which covers a range of runs.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Batch {
    /// The scheduler's id for it.
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(uint32, tag = "2")]
    pub first_run: u32,
    #[prost(uint32, tag = "3")]
    pub runs: u32,
}

/// A client has seen that the scheduler has ended these runs, or will never start them.
#[derive(Clone, PartialEq, prost::Message)]
pub struct LostRuns {
    #[prost(uint32, repeated, tag = "1")]
    pub runs: Vec<u32>,
    #[prost(message, required, tag = "2")]
    pub why: Error,
}

/// How a run on a scheduler has ended.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RunEnd {
    /// Set if the run could not do its work.
    #[prost(message, optional, tag = "1")]
    pub failure: Option<Error>,
}

/// A request to cancel a job or a task.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Cancellation {
    /// `None` for the whole job.
    #[prost(uint32, optional, tag = "1")]
    pub task: Option<TaskId>,
    #[prost(message, required, tag = "2")]
    pub why: Error,
}

/// A task's new progress, with its result if it has finished.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskEvent {
    #[prost(uint32, tag = "1")]
    pub id: TaskId,
    #[prost(message, required, tag = "2")]
    pub progress: TaskProgress,
    #[prost(message, optional, tag = "3")]
    pub result: Option<Blob>,
}
