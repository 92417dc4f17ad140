//! The records in a job folder's files.

use parhive_core::model::{
    Blob, JobProgress, JobSpec, Launch, Submitter, TaskId, TaskProgress, TaskSpec, Time, Traits,
};
use parhive_core::{Error, messages};

use crate::Process;

messages! {
    Change in ChangeEnvelope, oneof = "Change", tags = "1, 2, 3, 4, 5, 6, 7, 8" {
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
    }
}

messages! {
    Event in EventEnvelope, oneof = "Event", tags = "1, 2, 3, 4" {
        Job(JobProgress) = "1",
        Task(Box<TaskEvent>) = "2",
        Note(String) = "3",
        /// The job has started without a worker for this task.
        Dropped(TaskId) = "4",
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
