//! What a client asks of a cluster. A job manager answers these requests over the network. For job
//! folders, they are answered in the client's own process, or through ssh.

use parhive_core::model::{
    Attempt, Blob, JobId, JobLogEntry, JobSpec, JobStatus, Launch, NodeProperties, Output,
    SchedulerConfig, State, Submitter, TaskId, TaskOptions, TaskSpec, TaskStatus, Time,
};
use parhive_core::{Error, messages};

use crate::membership::{Hello, NodeControl, NodeReport};
use crate::{NodeEndpoint, Role, random_bytes};

/// Keeps a request well under the limit on messages, however large each task's inline values are.
pub const MAX_TASKS_PER_REQUEST: usize = 1000;

/// The server's first message on a connection, which answers the caller's credential.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Greeting {
    /// Set if the caller is refused. The server then closes the connection.
    #[prost(message, optional, tag = "1")]
    pub refusal: Option<Error>,
    /// The protocol version that both sides will use.
    #[prost(uint32, tag = "2")]
    pub version: u32,
    #[prost(enumeration = "Role", tag = "3")]
    pub role: i32,
    /// The name that belongs to the caller's token.
    #[prost(string, tag = "4")]
    pub user: String,
}

/// A request as it is sent to a job manager.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ManagerRequest {
    /// A random number. A request that is sent again keeps it, and so takes effect only once.
    #[prost(sfixed64, tag = "1")]
    pub nonce: i64,
    #[prost(message, required, tag = "2")]
    pub request: RequestEnvelope,
}

impl ManagerRequest {
    pub fn new(request: Request) -> Self {
        Self { nonce: i64::from_le_bytes(random_bytes()), request: request.sealed() }
    }
}

messages! {
    /// A variant's comment names the fields of the [`Reply`] that answer it.
    Request in RequestEnvelope, oneof = "Request",
    tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33" {
        /// Reply: `jobs`.
        CreateJob(JobSpec) = "1",
        EditJob(EditJob) = "2",
        /// Reply: `task_ids`.
        AddTasks(AddTasks) = "3",
        EditTask(EditTask) = "4",
        /// Reply from a job manager: `jobs`.
        Submit(Submit) = "5",
        Cancel(Cancel) = "6",
        Delete(Target) = "7",
        /// Reply: `jobs`, in order of id.
        ListJobs(()) = "8",
        /// Reply: `jobs`.
        GetJob(JobId) = "9",
        /// Reply: `task_ids`.
        TaskIds(JobId) = "10",
        /// Reply: a page of `tasks`, which is empty when no task is left.
        Tasks(TaskQuery) = "11",
        /// Reply: `jobs` and `is_reached`.
        Wait(Wait) = "12",
        /// Reply: a page of `output`, and `cursor`.
        Output(OutputQuery) = "13",
        /// Reply: `log`.
        Log(JobId) = "14",
        /// Pauses the queue if true, and resumes it if false.
        Pause(bool) = "15",
        /// Moves a queued job ahead of the queued job before it.
        Promote(JobId) = "16",
        /// Moves a queued job behind the queued job after it.
        Demote(JobId) = "17",
        /// Reply: `cluster`.
        Cluster(()) = "18",
        /// Creates a token with this role and name. Reply: `ticket`.
        Invite(TokenInfo) = "19",
        /// Reply: `tokens`.
        ListTokens(()) = "20",
        /// Revokes the token with this id.
        Revoke(u64) = "21",
        /// Stops the job manager. If true, running tasks finish first.
        Stop(bool) = "22",
        /// Passes an admin's command on to a node.
        ControlNode(NodeControl) = "23",
        /// Reply: `wants_body`. If that is set, the client sends the blob in pieces, and gets a
        /// second reply.
        PutBlob(JobBlob) = "24",
        /// The blob's pieces follow the reply.
        GetBlob(JobBlob) = "25",
        /// A node joins. After the reply, the connection carries the messages of `membership`.
        Join(Hello) = "26",
        /// Like `Wait`, with `lease` in the reply. A pool's client must keep sending this, or the
        /// manager cancels the pool's job.
        RenewLease(Wait) = "27",
        /// After the reply, the manager relays this connection to a node of the job.
        Tunnel(TunnelTarget) = "28",
        /// Opens the node's end of such a tunnel, with the id from the manager's `OpenTunnel`.
        AcceptTunnel(u64) = "29",
        /// Reply: `node_reports`, from the nodes that answer in time. If true, the nodes also probe
        /// each other.
        Inspect(bool) = "30",
        /// Adds a line to the job's log.
        AppendLog(LogLine) = "31",
        /// Submits nothing. Reply: `dry_run`.
        DryRun(Submit) = "32",
        /// Reply: `jobs`, with the job in which the failed tasks run again.
        Retry(JobId) = "33",
    }
}

/// The answer to a [`Request`], which says which fields are set.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Reply {
    /// Set if the request has failed.
    #[prost(message, optional, tag = "1")]
    pub error: Option<Error>,
    #[prost(message, repeated, tag = "2")]
    pub jobs: Vec<JobStatus>,
    #[prost(uint32, repeated, tag = "3")]
    pub task_ids: Vec<TaskId>,
    #[prost(message, repeated, tag = "4")]
    pub tasks: Vec<TaskStatus>,
    /// Whether the target of a `Wait` has reached or passed the state.
    #[prost(bool, tag = "5")]
    pub is_reached: bool,
    #[prost(message, repeated, tag = "6")]
    pub output: Vec<Output>,
    /// Where the next page of output starts.
    #[prost(uint64, tag = "7")]
    pub cursor: u64,
    #[prost(message, repeated, tag = "8")]
    pub log: Vec<JobLogEntry>,
    #[prost(message, optional, tag = "9")]
    pub cluster: Option<ClusterStatus>,
    #[prost(string, tag = "10")]
    pub ticket: String,
    #[prost(message, repeated, tag = "11")]
    pub tokens: Vec<TokenInfo>,
    /// The manager does not have the blob yet, so the client must send it.
    #[prost(bool, tag = "12")]
    pub wants_body: bool,
    #[prost(message, optional, tag = "13")]
    pub lease: Option<PoolLease>,
    #[prost(message, repeated, tag = "14")]
    pub node_reports: Vec<NodeReport>,
    #[prost(message, optional, tag = "15")]
    pub dry_run: Option<DryRun>,
}

/// What a submission would send to the scheduler.
#[derive(Clone, PartialEq, prost::Message)]
pub struct DryRun {
    #[prost(bytes = "vec", tag = "1")]
    pub script: Vec<u8>,
    /// The submit command, quoted as a user would type it.
    #[prost(string, tag = "2")]
    pub command: String,
}

/// A line for a job's log.
#[derive(Clone, PartialEq, prost::Message)]
pub struct LogLine {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(string, tag = "2")]
    pub text: String,
}

/// What a pool's client needs to reach its workers.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct PoolLease {
    /// The job's token, which the nodes accept.
    #[prost(bytes = "vec", tag = "1")]
    pub token: Vec<u8>,
    /// A tunnel is closed after this long without a message.
    #[prost(uint64, tag = "2")]
    pub idle_timeout_milliseconds: u64,
    /// By node name. The endpoint is empty while a node is disconnected from the manager.
    #[prost(btree_map = "string, message", tag = "3")]
    pub endpoints: std::collections::BTreeMap<String, NodeEndpoint>,
}

impl std::fmt::Debug for PoolLease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a lease on {:?}", self.endpoints.keys())
    }
}

/// The node that a pool's client wants to reach through the manager.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TunnelTarget {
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

/// Replaces a job's spec. After submission, only its labels may differ.
#[derive(Clone, PartialEq, prost::Message)]
pub struct EditJob {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub spec: JobSpec,
}

/// Adds tasks to a pending job.
#[derive(Clone, PartialEq, prost::Message)]
pub struct AddTasks {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, repeated, tag = "2")]
    pub tasks: Vec<TaskSpec>,
}

/// Replaces the options of a task in a pending job.
#[derive(Clone, PartialEq, prost::Message)]
pub struct EditTask {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, tag = "2")]
    pub task: TaskId,
    #[prost(message, required, tag = "3")]
    pub options: TaskOptions,
}

/// Queues a pending job.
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
    pub site: Option<Box<SchedulerConfig>>,
}

/// Cancels a job or a task.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Cancel {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    /// The user's reason, which goes into the tasks' error. It may be empty.
    #[prost(string, tag = "2")]
    pub message: String,
}

/// Selects the tasks of a job whose ids are from `first` to `last`, inclusive.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct TaskQuery {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(uint32, tag = "2")]
    pub first: TaskId,
    #[prost(uint32, tag = "3")]
    pub last: TaskId,
    /// Include each task's function and arguments.
    #[prost(bool, tag = "4")]
    pub with_work: bool,
    #[prost(bool, tag = "5")]
    pub with_results: bool,
}

/// Waits until a job or task reaches or passes a state, or until the timeout.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Wait {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    #[prost(enumeration = "State", tag = "2")]
    pub state: i32,
    /// A job manager waits for at most a second, whatever this is.
    #[prost(uint32, tag = "3")]
    pub timeout_milliseconds: u32,
    /// For `RenewLease`: how long the pool has been idle, if it is.
    #[prost(uint64, optional, tag = "4")]
    pub idle_seconds: Option<u64>,
}

/// Selects what a job or task has printed.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct OutputQuery {
    #[prost(message, required, tag = "1")]
    pub target: Target,
    /// The cursor of the previous page; 0 for the first.
    #[prost(uint64, tag = "2")]
    pub cursor: u64,
}

/// Names a blob of a job.
#[derive(Clone, PartialEq, prost::Message)]
pub struct JobBlob {
    #[prost(uint64, tag = "1")]
    pub job: JobId,
    #[prost(message, required, tag = "2")]
    pub blob: Blob,
}

/// What is known of a token, without its secret.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TokenInfo {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(enumeration = "Role", tag = "2")]
    pub role: i32,
    /// The user or node that it was issued to.
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(uint64, tag = "4")]
    pub created: Time,
    /// 0 unless it is revoked.
    #[prost(uint64, tag = "5")]
    pub revoked: Time,
}

/// A job manager and its nodes.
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
    /// The manager is stopping, and starts no more tasks.
    #[prost(bool, tag = "5")]
    pub is_draining: bool,
    #[prost(message, repeated, tag = "6")]
    pub nodes: Vec<NodeStatus>,
    #[prost(uint64, tag = "7")]
    pub started: Time,
    /// Why the manager cannot store what it is sent, if it cannot.
    #[prost(string, tag = "8")]
    pub storage_error: String,
    #[prost(uint32, tag = "9")]
    pub process_id: u32,
    /// The time by the manager's clock.
    #[prost(uint64, tag = "10")]
    pub now: Time,
    /// By node name: when the manager gave up on each node that has not come back.
    #[prost(btree_map = "string, uint64", tag = "11")]
    pub lost_nodes: std::collections::BTreeMap<String, Time>,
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

/// A node, as its job manager sees it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub host: String,
    #[prost(bool, tag = "3")]
    pub is_connected: bool,
    /// The node takes no new tasks.
    #[prost(bool, tag = "4")]
    pub is_draining: bool,
    #[prost(message, repeated, tag = "5")]
    pub workers: Vec<WorkerStatus>,
    /// The IP address that the node connects from.
    #[prost(string, tag = "6")]
    pub address: String,
    #[prost(message, required, tag = "7")]
    pub properties: NodeProperties,
    /// The bytes that its running tasks have reserved.
    #[prost(uint64, tag = "8")]
    pub reserved_memory: u64,
    /// The node's free bytes, if they are too few to start a task.
    #[prost(uint64, optional, tag = "9")]
    pub low_memory: Option<u64>,
    #[prost(message, required, tag = "10")]
    pub endpoint: NodeEndpoint,
    /// The number of workers, without those that are only finishing a task before they stop.
    #[prost(uint32, tag = "12")]
    pub size: u32,
    /// The active jobs that cannot use this node although they did not exclude it, each with the
    /// reason.
    #[prost(btree_map = "uint64, string", tag = "11")]
    pub unusable_by: std::collections::BTreeMap<JobId, String>,
}

impl NodeStatus {
    pub fn state(&self) -> &'static str {
        match (self.is_connected, self.is_draining) {
            (false, _) => "suspect",
            (true, true) => "draining",
            (true, false) if self.low_memory.is_some() => "short of memory",
            (true, false) => "ready",
        }
    }
}

/// A worker, and the attempt that it is running, if any.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WorkerStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub running: Option<Attempt>,
}
