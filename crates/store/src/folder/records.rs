//! The records in a job folder's files.

use parhive_core::model::{
    Blob, JobProgress, JobSpec, Launch, Site, Submitter, TaskId, TaskProgress, TaskSpec, Time,
    Traits,
};
use parhive_core::{Error, messages};

use crate::Process;

messages! {
    Change in ChangeEnvelope, oneof = "Change", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9" {
        Create(Creation) = "1",
        Edit(JobSpec) = "2",
        /// They are numbered.
        AddTasks(Tasks) = "3",
        /// Its id and options.
        EditTask(Box<TaskSpec>) = "4",
        Submit(Box<Submission>) = "5",
        Cancel(Cancellation) = "6",
        DeleteTask(TaskId) = "7",
        /// A line for the log, from the job's pool.
        Remark(String) = "8",
        Lose(Loss) = "9",
    }
}

messages! {
    Event in EventEnvelope, oneof = "Event", tags = "1, 2, 3, 4, 5" {
        Job(JobProgress) = "1",
        Task(Box<TaskEvent>) = "2",
        Note(String) = "3",
        /// The job has started without a worker for this task.
        Dropped(TaskId) = "4",
        /// The last of a run on a scheduler.
        Closed(Closing) = "5",
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct DatedChange {
    #[prost(uint64, tag = "1")]
    pub time: Time,
    #[prost(message, required, tag = "2")]
    pub change: ChangeEnvelope,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct DatedEvent {
    #[prost(uint64, tag = "1")]
    pub time: Time,
    #[prost(message, required, tag = "2")]
    pub event: EventEnvelope,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Creation {
    #[prost(string, tag = "1")]
    pub owner: String,
    #[prost(message, required, tag = "2")]
    pub spec: JobSpec,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Tasks {
    #[prost(message, repeated, tag = "1")]
    pub tasks: Vec<TaskSpec>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Submission {
    #[prost(message, required, tag = "1")]
    pub launch: Launch,
    /// It is started first, and runs the job only if it finds itself named here.
    #[prost(message, required, tag = "2")]
    pub runner: Process,
    /// The cluster's `NumWorkers`.
    #[prost(uint32, tag = "3")]
    pub workers: u32,
    #[prost(message, required, tag = "4")]
    pub submitter: Submitter,
    /// The submitter's machine, which runs the job.
    #[prost(message, required, tag = "5")]
    pub machine: Traits,
    /// Set if a scheduler runs the job, and then `runner`, `workers` and `machine` are not.
    #[prost(message, optional, tag = "6")]
    pub dispatch: Option<Dispatch>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Dispatch {
    #[prost(message, required, tag = "1")]
    pub site: Site,
    /// Of the tries at submitting the job. What a scheduler starts of another try does nothing.
    #[prost(uint32, tag = "2")]
    pub number: u32,
    /// Only this cluster can tell of its `batches`.
    #[prost(string, tag = "3")]
    pub cluster: String,
    /// The command that starts a template.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub octave: Vec<Vec<u8>>,
    #[prost(message, required, tag = "5")]
    pub layout: Layout,
    #[prost(message, repeated, tag = "6")]
    pub batches: Vec<Batch>,
}

/// How a job's tasks are shared among its runs, which count from 1.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Layout {
    #[prost(uint32, tag = "1")]
    pub runs: u32,
    /// Of each run.
    #[prost(uint32, tag = "2")]
    pub workers: u32,
    /// How many tasks a run takes at a time; 0 if its one run has them all, on any nodes.
    #[prost(uint32, tag = "3")]
    pub part: u32,
    /// Each run takes parts until none is left, rather than just the one of its number.
    #[prost(bool, tag = "4")]
    pub is_packed: bool,
}

/// One job or array of the scheduler's.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Batch {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(uint32, tag = "2")]
    pub first_run: u32,
    #[prost(uint32, tag = "3")]
    pub runs: u32,
}

/// A client has seen that the scheduler has ended these runs, or will never start them.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Loss {
    #[prost(uint32, repeated, tag = "1")]
    pub runs: Vec<u32>,
    #[prost(message, required, tag = "2")]
    pub why: Error,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Closing {
    #[prost(message, optional, tag = "1")]
    pub failure: Option<Error>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Cancellation {
    /// `None` for the whole job.
    #[prost(uint32, optional, tag = "1")]
    pub task: Option<TaskId>,
    #[prost(message, required, tag = "2")]
    pub why: Error,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskEvent {
    #[prost(uint32, tag = "1")]
    pub id: TaskId,
    #[prost(message, required, tag = "2")]
    pub progress: TaskProgress,
    #[prost(message, optional, tag = "3")]
    pub result: Option<Blob>,
}
