//! A task: what it runs, its attempts, and its outcome.

use std::fmt::{self, Display};

use super::{Blob, JobId, State, TaskId, Time};
use crate::{Error, ErrorId};

/// A task, as its owner adds it to a job.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskSpec {
    /// `None` asks for the job's next number.
    #[prost(uint32, optional, tag = "1")]
    pub id: Option<TaskId>,
    #[prost(message, required, tag = "2")]
    pub options: TaskOptions,
    #[prost(message, required, tag = "3")]
    pub work: Work,
}

impl TaskSpec {
    /// A task that holds one worker for a pool. It is retried however many workers it loses.
    pub fn pool_worker() -> Self {
        let options = TaskOptions { max_retries: u32::MAX, ..TaskOptions::labelled("pool worker") };
        Self {
            id: None,
            options,
            work: Work { kind: WorkKind::PoolWorker.into(), ..Work::default() },
        }
    }
}

/// The settings of a task, which can change while its job is pending.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskOptions {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The function or command, in short.
    #[prost(string, tag = "2")]
    pub label: String,
    /// The number of outputs to ask the function for.
    #[prost(uint32, tag = "3")]
    pub outputs: u32,
    #[prost(double, optional, tag = "4")]
    pub timeout_seconds: Option<f64>,
    /// How often it may run again after losing its worker.
    #[prost(uint32, tag = "5")]
    pub max_retries: u32,
    /// Whether what the task prints is stored.
    #[prost(bool, tag = "6")]
    pub keeps_output: bool,
    /// The names and files in its function and arguments, from which its code is found.
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub code_references: Vec<Vec<u8>>,
}

impl TaskOptions {
    pub fn labelled(label: &str) -> Self {
        const MAX_LABEL_BYTES: usize = 200;
        let label = label[..label.floor_char_boundary(MAX_LABEL_BYTES)].into();
        Self { label, max_retries: 1, keeps_output: true, ..Self::default() }
    }
}

/// What a task's `function` and `arguments` hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum WorkKind {
    /// An Octave function, and a cell array of its arguments.
    Function = 0,
    /// Octave code, and a cell that holds a struct of its variables.
    Script = 1,
    /// A program, which `command` names.
    Command = 2,
    /// Keeps a worker for its job's pool.
    PoolWorker = 3,
}

/// What a task runs.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Work {
    #[prost(enumeration = "WorkKind", tag = "1")]
    pub kind: i32,
    #[prost(message, required, tag = "2")]
    pub function: Blob,
    #[prost(message, required, tag = "3")]
    pub arguments: Blob,
    /// The program and its arguments, for a task of the kind `Command`.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub command: Vec<Vec<u8>>,
}

/// One run of a task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Attempt {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, tag = "2")]
    pub task: TaskId,
    /// Counts from 1.
    #[prost(uint32, tag = "3")]
    pub number: u32,
}

impl Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}.{}, attempt {}", self.job, self.task, self.number)
    }
}

/// Where an attempt runs.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct WorkerLocation {
    #[prost(string, tag = "1")]
    pub worker: String,
    #[prost(string, tag = "2")]
    pub node: String,
    #[prost(string, tag = "3")]
    pub host: String,
    /// Tells this run of the node from the next one with the same name.
    #[prost(fixed64, tag = "4")]
    pub incarnation: u64,
}

/// The part of a task's record that the queue maintains.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskProgress {
    #[prost(enumeration = "State", tag = "1")]
    pub state: i32,
    /// The number of its latest attempt.
    #[prost(uint32, tag = "2")]
    pub attempts: u32,
    /// How many attempts have lost their worker.
    #[prost(uint32, tag = "3")]
    pub failures: u32,
    /// Where the latest attempt runs or ran.
    #[prost(message, optional, tag = "4")]
    pub location: Option<WorkerLocation>,
    #[prost(uint64, tag = "5")]
    pub started: Time,
    #[prost(uint64, tag = "6")]
    pub finished: Time,
    #[prost(message, optional, tag = "7")]
    pub error: Option<TaskError>,
    #[prost(uint32, tag = "8")]
    pub process_id: u32,
    /// The attempts after which it ran again, oldest first.
    #[prost(message, repeated, tag = "9")]
    pub past_attempts: Vec<PastAttempt>,
}

/// An attempt after which its task ran again.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PastAttempt {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(message, required, tag = "2")]
    pub location: WorkerLocation,
    #[prost(uint64, tag = "3")]
    pub started: Time,
    #[prost(uint64, tag = "4")]
    pub finished: Time,
    /// Why the attempt lost its worker. If neither this nor `failure` is set, its node gave it
    /// back.
    #[prost(string, optional, tag = "5")]
    pub loss: Option<String>,
    /// The error with which it ended, before a user had the task retried.
    #[prost(message, optional, tag = "6")]
    pub failure: Option<Error>,
}

/// A task's error, with the stack at which it was raised.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskError {
    #[prost(message, required, tag = "1")]
    pub error: Error,
    #[prost(message, repeated, tag = "2")]
    pub stack: Vec<Frame>,
    /// Set for a command that a signal has ended, directly or under a shell.
    #[prost(bool, tag = "3")]
    pub was_signalled: bool,
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        Self { error, ..Self::default() }
    }
}

/// One frame of an Octave call stack.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Frame {
    #[prost(bytes = "vec", tag = "1")]
    pub file: Vec<u8>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(sint32, tag = "3")]
    pub line: i32,
    #[prost(sint32, tag = "4")]
    pub column: i32,
}

/// Whether an attempt ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Verdict {
    /// With a result, or with the task's own error.
    Finished = 0,
    /// The worker was lost. Only this is retried.
    Lost = 1,
    /// The node gave the task back, through no fault of the task's.
    Returned = 2,
}

/// How an attempt ended.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Outcome {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    #[prost(enumeration = "Verdict", tag = "2")]
    pub verdict: i32,
    #[prost(message, optional, tag = "3")]
    pub result: Option<Blob>,
    #[prost(message, optional, tag = "4")]
    pub error: Option<TaskError>,
    /// How long the attempt ran; 0 if that is unknown.
    #[prost(uint64, tag = "5")]
    pub microseconds: u64,
    #[prost(uint32, tag = "6")]
    pub process_id: u32,
}

impl Outcome {
    pub fn lost(attempt: Attempt, cause: String) -> Self {
        let error = Some(Error::new(ErrorId::TaskWorkerLost, cause).into());
        Self { attempt, verdict: Verdict::Lost.into(), error, ..Self::default() }
    }

    pub fn returned(attempt: Attempt) -> Self {
        Self { attempt, verdict: Verdict::Returned.into(), ..Self::default() }
    }
}

/// A piece of what an attempt printed.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Output {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    /// The position of `text` in the attempt's whole output.
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    #[prost(bytes = "vec", tag = "3")]
    pub text: Vec<u8>,
}

/// A task, as clients see it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskStatus {
    #[prost(uint32, tag = "1")]
    pub id: TaskId,
    #[prost(uint64, tag = "2")]
    pub created: Time,
    #[prost(message, required, tag = "3")]
    pub options: TaskOptions,
    #[prost(message, required, tag = "4")]
    pub progress: TaskProgress,
    /// Set only if the query asks for it.
    #[prost(message, optional, tag = "5")]
    pub work: Option<Work>,
    /// The task's outputs. Set only if the query asks for them.
    #[prost(message, optional, tag = "6")]
    pub result: Option<Blob>,
}

impl TaskStatus {
    pub fn name(&self) -> String {
        match self.options.name.as_str() {
            "" => format!("Task{}", self.id),
            name => name.into(),
        }
    }
}
