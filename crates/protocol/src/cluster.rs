//! What a client asks of a cluster. A job manager answers these over the network, and job folders
//! in the client's own process.

use parhive_core::model::{
    Attempt, Blob, JobId, JobSpec, JobStatus, Launch, Note, Output, Site, State, Submitter, TaskId,
    TaskOptions, TaskSpec, TaskStatus, Time, Traits,
};
use parhive_core::{Error, messages};

use crate::membership::{Findings, Hello, NodeOrder};
use crate::{Door, Role, random_bytes};

/// Keeps a request well under the limit on messages, however large each task's inline values are.
pub const TASKS_AT_ONCE: usize = 1000;

/// The manager's first message.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Greeting {
    #[prost(message, optional, tag = "1")]
    pub refusal: Option<Error>,
    #[prost(uint32, tag = "2")]
    pub version: u32,
    #[prost(enumeration = "Role", tag = "3")]
    pub role: i32,
    #[prost(string, tag = "4")]
    pub user: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Ask {
    /// A request that is sent again keeps this, so that it takes effect once.
    #[prost(sfixed64, tag = "1")]
    pub nonce: i64,
    #[prost(message, required, tag = "2")]
    pub request: RequestEnvelope,
}

impl Ask {
    pub fn new(request: Request) -> Self {
        Self { nonce: i64::from_le_bytes(random_bytes()), request: request.sealed() }
    }
}

messages! {
    /// Each variant names the fields of the [`Reply`] that answer it.
    Request in RequestEnvelope, oneof = "Request",
    tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33" {
        /// `jobs`
        CreateJob(JobSpec) = "1",
        EditJob(EditJob) = "2",
        /// `task_ids`
        AddTasks(AddTasks) = "3",
        EditTask(EditTask) = "4",
        Submit(Submit) = "5",
        Cancel(Cancel) = "6",
        Delete(Target) = "7",
        /// `jobs`, by id
        Jobs(()) = "8",
        /// `jobs`
        Job(JobId) = "9",
        /// `task_ids`
        TaskIds(JobId) = "10",
        /// `tasks`: a page, which is empty after the last
        Tasks(TaskQuery) = "11",
        /// `jobs` and `is_reached`
        Wait(Wait) = "12",
        /// `output` and `cursor`: a page
        Output(OutputQuery) = "13",
        /// `notes`
        Log(JobId) = "14",
        Pause(bool) = "15",
        Promote(JobId) = "16",
        Demote(JobId) = "17",
        /// `cluster`
        Cluster(()) = "18",
        /// `ticket`
        Invite(Grant) = "19",
        /// `grants`
        Grants(()) = "20",
        Revoke(u64) = "21",
        /// Whether to let running tasks finish first.
        Stop(bool) = "22",
        Direct(NodeOrder) = "23",
        /// `wants_body`. If so, the blob's pieces follow, and then a second reply.
        Put(BlobOf) = "24",
        /// The blob's pieces follow the reply.
        Get(BlobOf) = "25",
        /// After the reply, the connection carries the messages of `membership`.
        Join(Hello) = "26",
        /// As `Wait`, and `lease`. A pool's client must keep asking, or it is taken for dead.
        Hold(Wait) = "27",
        /// After the reply, the connection is a `tunnel` to a node of the job, through the manager.
        Tunnel(TunnelTo) = "28",
        /// The node's end of such a tunnel, with the number from its `CallBack`.
        Answer(u64) = "29",
        /// `findings`, of the nodes that answer in time. If true, they also knock at each other.
        Examine(bool) = "30",
        /// A line for the job's log.
        Remark(Remark) = "31",
        /// `rehearsal`
        Rehearse(Submit) = "32",
        /// `jobs`: the one in which the failed tasks run again.
        Retry(JobId) = "33",
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Reply {
    #[prost(message, optional, tag = "1")]
    pub error: Option<Error>,
    #[prost(message, repeated, tag = "2")]
    pub jobs: Vec<JobStatus>,
    #[prost(uint32, repeated, tag = "3")]
    pub task_ids: Vec<TaskId>,
    #[prost(message, repeated, tag = "4")]
    pub tasks: Vec<TaskStatus>,
    #[prost(bool, tag = "5")]
    pub is_reached: bool,
    #[prost(message, repeated, tag = "6")]
    pub output: Vec<Output>,
    #[prost(uint64, tag = "7")]
    pub cursor: u64,
    #[prost(message, repeated, tag = "8")]
    pub notes: Vec<Note>,
    #[prost(message, optional, tag = "9")]
    pub cluster: Option<ClusterStatus>,
    #[prost(string, tag = "10")]
    pub ticket: String,
    #[prost(message, repeated, tag = "11")]
    pub grants: Vec<Grant>,
    #[prost(bool, tag = "12")]
    pub wants_body: bool,
    #[prost(message, optional, tag = "13")]
    pub lease: Option<Lease>,
    #[prost(message, repeated, tag = "14")]
    pub findings: Vec<Findings>,
    #[prost(message, optional, tag = "15")]
    pub rehearsal: Option<Rehearsal>,
}

/// What a scheduler would be sent.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Rehearsal {
    #[prost(bytes = "vec", tag = "1")]
    pub script: Vec<u8>,
    /// As a user could type it.
    #[prost(string, tag = "2")]
    pub command: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Remark {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(string, tag = "2")]
    pub text: String,
}

/// How a pool's client reaches its workers.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Lease {
    /// Admits it to the nodes.
    #[prost(bytes = "vec", tag = "1")]
    pub token: Vec<u8>,
    /// After this long without a word, a tunnel is given up.
    #[prost(uint64, tag = "2")]
    pub silence_milliseconds: u64,
    /// By node. One that is away from the manager has an empty door.
    #[prost(btree_map = "string, message", tag = "3")]
    pub doors: std::collections::BTreeMap<String, Door>,
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a lease on {:?}", self.doors.keys())
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TunnelTo {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(string, tag = "2")]
    pub node: String,
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl From<JobStatus> for Reply {
    fn from(job: JobStatus) -> Self {
        Self { jobs: vec![job], ..Self::default() }
    }
}

/// A job, or one of its tasks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
pub struct Target {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, optional, tag = "2")]
    pub task: Option<TaskId>,
}

impl From<JobId> for Target {
    fn from(job: JobId) -> Self {
        Self { job, task: None }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct EditJob {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub spec: JobSpec,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct AddTasks {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, repeated, tag = "2")]
    pub tasks: Vec<TaskSpec>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct EditTask {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, tag = "2")]
    pub task: TaskId,
    #[prost(message, required, tag = "3")]
    pub options: TaskOptions,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Submit {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, boxed, tag = "2")]
    pub launch: Box<Launch>,
    /// For the local cluster: its `NumWorkers`. For a scheduler: a communicating job's size.
    #[prost(uint32, tag = "3")]
    pub workers: u32,
    #[prost(message, required, tag = "4")]
    pub submitter: Submitter,
    /// The scheduler that is to run it.
    #[prost(message, optional, boxed, tag = "5")]
    pub site: Option<Box<Site>>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Cancel {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    #[prost(string, tag = "2")]
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct TaskQuery {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, tag = "2")]
    pub first: TaskId,
    #[prost(uint32, tag = "3")]
    pub last: TaskId,
    #[prost(bool, tag = "4")]
    pub with_work: bool,
    #[prost(bool, tag = "5")]
    pub with_results: bool,
}

/// Answered when the state is reached or passed, or else after a time of at most a second.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Wait {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    #[prost(enumeration = "State", tag = "2")]
    pub state: i32,
    #[prost(uint32, tag = "3")]
    pub milliseconds: u32,
    /// For `Hold`: how long the pool has been idle, if it is.
    #[prost(uint64, optional, tag = "4")]
    pub idle_seconds: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct OutputQuery {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    /// From the last page; 0 at first.
    #[prost(uint64, tag = "2")]
    pub cursor: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct BlobOf {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub blob: Blob,
}

/// A token, without its secret.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Grant {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(enumeration = "Role", tag = "2")]
    pub role: i32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(uint64, tag = "4")]
    pub created: Time,
    #[prost(uint64, tag = "5")]
    pub revoked: Time,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ClusterStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub host: String,
    #[prost(string, repeated, tag = "3")]
    pub addresses: Vec<String>,
    #[prost(bool, tag = "4")]
    pub is_paused: bool,
    #[prost(bool, tag = "5")]
    pub is_draining: bool,
    #[prost(message, repeated, tag = "6")]
    pub nodes: Vec<NodeStatus>,
    #[prost(uint64, tag = "7")]
    pub started: Time,
    /// Why the manager cannot store what it is sent, if it cannot.
    #[prost(string, tag = "8")]
    pub trouble: String,
    #[prost(uint32, tag = "9")]
    pub process: u32,
    /// By the manager's clock.
    #[prost(uint64, tag = "10")]
    pub now: Time,
    /// When each node was given up that has not come back.
    #[prost(btree_map = "string, uint64", tag = "11")]
    pub lost: std::collections::BTreeMap<String, Time>,
}

impl ClusterStatus {
    pub fn state(&self) -> &'static str {
        match (self.is_draining, self.is_paused) {
            (true, _) => "draining",
            (false, true) => "paused",
            (false, false) => "running",
        }
    }

    pub fn workers(&self) -> impl Iterator<Item = (&NodeStatus, &WorkerStatus)> {
        let connected = self.nodes.iter().filter(|node| node.is_connected);
        connected.flat_map(|node| node.workers.iter().map(move |worker| (node, worker)))
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub host: String,
    #[prost(bool, tag = "3")]
    pub is_connected: bool,
    #[prost(bool, tag = "4")]
    pub is_draining: bool,
    #[prost(message, repeated, tag = "5")]
    pub workers: Vec<WorkerStatus>,
    /// Where its connection comes from.
    #[prost(string, tag = "6")]
    pub address: String,
    #[prost(message, required, tag = "7")]
    pub traits: Traits,
    #[prost(uint64, tag = "8")]
    pub booked_memory: u64,
    /// The bytes of memory that it has left, if they are too few for a new task.
    #[prost(uint64, optional, tag = "9")]
    pub shortage: Option<u64>,
    #[prost(message, required, tag = "10")]
    pub door: Door,
    /// Its workers, but for those that only finish their task.
    #[prost(uint32, tag = "12")]
    pub size: u32,
    /// The active jobs that cannot use it although they did not ask to avoid it, each with why.
    #[prost(btree_map = "uint64, string", tag = "11")]
    pub shunned_by: std::collections::BTreeMap<JobId, String>,
}

impl NodeStatus {
    pub fn state(&self) -> &'static str {
        match (self.is_connected, self.is_draining) {
            (false, _) => "suspect",
            (true, true) => "draining",
            (true, false) if self.shortage.is_some() => "short of memory",
            (true, false) => "ready",
        }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct WorkerStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub running: Option<Attempt>,
}
