//! A job: what its owner has set, how far it has got, and why it waits.

use super::{Blob, JobId, JobRequirements, State, Submitter, TaskId, TaskProgress, Time};
use crate::{Error, ErrorId, Result, fail};

/// How a job's tasks relate to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum JobKind {
    Independent = 0,
    /// Each task is a worker of a client's pool. The job lasts as long as the client renews its
    /// lease.
    Pool = 1,
    /// The [`LEAD_TASK`] runs the user's code, and the others are its pool.
    BatchPool = 2,
    /// Its tasks are copies of the first. They start together, exchange messages, and fail together.
    Spmd = 3,
}

pub const LEAD_TASK: TaskId = 1;

impl JobKind {
    /// The value of the `Type` property.
    pub fn name(self) -> &'static str {
        match self {
            Self::Independent => "independent",
            Self::Pool | Self::BatchPool => "pool",
            Self::Spmd => "spmd",
        }
    }
}

/// What a job's owner sets. Paths are bytes, as the system has them.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobSpec {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub tag: String,
    /// Higher priorities go first.
    #[prost(sint32, tag = "3")]
    pub priority: i32,
    /// The `JobData` that all tasks share.
    #[prost(message, optional, tag = "4")]
    pub data: Option<Blob>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub attached_files: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub additional_paths: Vec<Vec<u8>>,
    /// Whether the code that the tasks need is attached automatically.
    #[prost(bool, tag = "7")]
    pub attaches_code: bool,
    /// Whether workers add the client's folders to their path.
    #[prost(bool, tag = "8")]
    pub adds_client_path: bool,
    /// The names of the variables to copy from the client.
    #[prost(string, repeated, tag = "9")]
    pub environment_variables: Vec<String>,
    /// Where tasks start; empty for the folder that the job is submitted from.
    #[prost(bytes = "vec", tag = "10")]
    pub folder: Vec<u8>,
    /// The names and files in `data` that may be the user's code.
    #[prost(bytes = "vec", repeated, tag = "11")]
    pub code_references: Vec<Vec<u8>>,
    #[prost(enumeration = "JobKind", tag = "12")]
    pub kind: i32,
    #[prost(message, required, tag = "13")]
    pub requirements: JobRequirements,
}

impl JobSpec {
    /// The part that everyone who sees the queue may read, and that can change at any time.
    pub fn labels(&self) -> Self {
        let Self { name, tag, priority, .. } = self;
        Self { name: name.clone(), tag: tag.clone(), priority: *priority, ..Self::default() }
    }

    pub fn check_edit(&self, edited: &Self, progress: &JobProgress) -> Result<()> {
        let Self { name, tag, priority, .. } = self.labels();
        match *self == (Self { name, tag, priority, ..edited.clone() }) {
            true => Ok(()),
            false => progress.require_pending("only its Name, Tag and Priority can change"),
        }
    }
}

/// The part of a job's record that the queue maintains.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobProgress {
    #[prost(uint64, tag = "1")]
    pub id: JobId,
    #[prost(string, tag = "2")]
    pub owner: String,
    #[prost(enumeration = "State", tag = "3")]
    pub state: i32,
    #[prost(sint32, tag = "4")]
    pub priority: i32,
    /// Orders the jobs of one priority, least first.
    #[prost(sint64, tag = "5")]
    pub rank: i64,
    #[prost(uint64, tag = "6")]
    pub created: Time,
    #[prost(uint64, tag = "7")]
    pub submitted: Time,
    #[prost(uint64, tag = "8")]
    pub started: Time,
    #[prost(uint64, tag = "9")]
    pub finished: Time,
    /// Why it failed, or who cancelled it.
    #[prost(message, optional, tag = "10")]
    pub error: Option<Error>,
    /// A copy of the spec's, which everyone may see.
    #[prost(enumeration = "JobKind", tag = "11")]
    pub kind: i32,
    /// A copy of the spec's, which everyone may see.
    #[prost(message, required, tag = "12")]
    pub requirements: JobRequirements,
    #[prost(message, required, tag = "13")]
    pub submitter: Submitter,
}

impl JobProgress {
    pub fn copy_from_spec(&mut self, spec: &JobSpec) {
        (self.kind, self.requirements) = (spec.kind, spec.requirements.clone());
    }

    /// Jobs are served in the order of this key.
    pub fn sort_key(&self) -> (std::cmp::Reverse<i32>, i64, JobId) {
        (std::cmp::Reverse(self.priority), self.rank, self.id)
    }

    /// Whether it ended more than `age` ago.
    pub fn is_older(&self, age: std::time::Duration, now: Time) -> bool {
        let has_ended = self.state().is_over() && self.finished > 0;
        has_ended && u128::from(now.saturating_sub(self.finished)) > age.as_micros()
    }

    pub fn require_retryable(&self, counts: &TaskCounts) -> Result<()> {
        let why = match self.kind() {
            _ if self.submitted == 0 => "was never submitted. Submit a copy from recreate.",
            JobKind::Independent if counts.failed > 0 => return Ok(()),
            JobKind::Independent => "has no failed task. To run it again, use recreate.",
            _ => "has tasks that need each other. Submit a copy from recreate.",
        };
        fail!(ErrorId::JobNotRetryable, "job {} {why}", self.id)
    }

    pub fn require_submittable(&self, tasks: usize) -> Result<()> {
        self.require_pending("it cannot be submitted")?;
        if tasks == 0 {
            fail!(
                ErrorId::JobNoTasks,
                "job {} has no task to run. Add one with createTask.",
                self.id
            );
        }
        Ok(())
    }

    pub fn require_pending(&self, consequence: &str) -> Result<()> {
        if self.state() != State::Pending {
            fail!(
                ErrorId::JobNotPending,
                "job {} is {}, so {consequence}. Use recreate to get a pending copy of it.",
                self.id,
                self.state().name()
            );
        }
        Ok(())
    }
}

/// How many of a job's tasks are in each state.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct TaskCounts {
    #[prost(uint32, tag = "1")]
    pub pending: u32,
    #[prost(uint32, tag = "2")]
    pub running: u32,
    #[prost(uint32, tag = "3")]
    pub succeeded: u32,
    /// Finished with an error.
    #[prost(uint32, tag = "4")]
    pub failed: u32,
}

impl TaskCounts {
    pub fn of(&mut self, state: State, has_error: bool) -> &mut u32 {
        match state {
            State::Pending | State::Queued => &mut self.pending,
            State::Running => &mut self.running,
            _ if has_error => &mut self.failed,
            _ => &mut self.succeeded,
        }
    }

    pub fn of_task(&mut self, task: &TaskProgress) -> &mut u32 {
        self.of(task.state(), task.error.is_some())
    }

    pub fn finished(&self) -> u32 {
        self.succeeded + self.failed
    }

    pub fn total(&self) -> u32 {
        self.pending + self.running + self.finished()
    }
}

/// A job, as clients see it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobStatus {
    #[prost(message, required, tag = "1")]
    pub progress: JobProgress,
    /// In a listing, this holds only the labels.
    #[prost(message, required, tag = "2")]
    pub spec: JobSpec,
    #[prost(message, required, tag = "3")]
    pub counts: TaskCounts,
    /// Why the job's next task has not started; empty if no task waits.
    #[prost(string, tag = "4")]
    pub wait_reason: String,
    /// The kind of that reason: the name of a [`WaitCause`].
    #[prost(string, tag = "5")]
    pub wait_cause: String,
    /// The nodes that the job cannot use although it did not exclude them, each with the reason.
    #[prost(string, repeated, tag = "6")]
    pub unusable_nodes: Vec<String>,
    /// A counter that changes whenever the job's log gains a warning.
    #[prost(uint32, tag = "7")]
    pub warnings: u32,
    /// Set for a pool that its client is not using.
    #[prost(uint64, optional, tag = "8")]
    pub idle_since: Option<Time>,
}

impl JobStatus {
    /// The wait reason as a whole sentence.
    pub fn reason(&self) -> Option<String> {
        let Self { progress: it, wait_reason: obstacle, counts, .. } = self;
        let opening = match (it.state(), counts.pending) {
            (State::Running, 1..) => {
                format!(
                    "is running, with {} still to start",
                    crate::units::count(counts.pending, "task")
                )
            }
            (state, _) => format!("is {}", state.name()),
        };
        (!obstacle.is_empty()).then(|| format!("Job {} {opening}: {obstacle}", it.id))
    }

    /// Fails if the job has failed and no task says why, as when its record is damaged.
    pub fn check_readable(&self) -> Result<()> {
        let is_lost = self.progress.state() == State::Failed && self.counts.failed == 0;
        self.progress.error.clone().filter(|_| is_lost).map_or(Ok(()), Err)
    }

    pub fn name(&self) -> String {
        match self.spec.name.as_str() {
            "" => format!("Job{}", self.progress.id),
            name => name.into(),
        }
    }
}

/// The kind of thing that a job waits for. [`JobStatus::wait_cause`] holds its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum WaitCause {
    /// Nothing is in its way.
    Starting,
    Paused,
    /// It has the most workers that its `NumWorkersRange` allows.
    Range,
    /// The cluster has no workers.
    Empty,
    /// No node could ever run it.
    Unfit,
    /// Open pools hold the workers.
    Pool,
    Busy,
    Disk,
    /// The job manager is stopping, or cannot use its store.
    Manager,
    /// It is in a batch scheduler's queue.
    Scheduler,
    /// Its allocation runs the cluster's `SetupLines`.
    Setup,
    /// The scheduler cannot be asked about it.
    Poll,
    /// The nodes of its allocation are starting.
    Allocation,
}

impl JobStatus {
    pub fn waits_for(&self, cause: WaitCause) -> bool {
        self.wait_cause == cause.as_ref()
    }
}
