//! Handlers for the cluster as a whole: the session, the totals, invitations and the doctor's tests.

use parhive_config::profiles::{self, Profiles};
use parhive_core::model::State;
use parhive_core::{Result, lock};
use parhive_interp::dates::rfc3339;
use parhive_protocol::cluster::{Request, TokenInfo};
use parhive_protocol::{Access, Role};
use parhive_report::records::{StageJson, string_enum, unless_empty};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::Object;

use super::ApiCall;
use crate::problems::Problem;
use crate::sample::is_busy;

const MAX_PROBLEMS: usize = 50;

#[derive(Serialize, ToSchema)]
#[schema(as = Account)]
struct AccountJson {
    user: String,
    #[schema(schema_with = roles)]
    role: &'static str,
}

fn roles() -> Object {
    string_enum(&Role::ALL.map(Role::name))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Session)]
pub struct SessionJson {
    version: &'static str,
    /// The profile
    cluster: String,
    /// The profiles that this token may name
    clusters: Vec<String>,
    #[serde(rename = "type")]
    kind: &'static str,
    /// Null while the cluster does not answer
    account: Option<AccountJson>,
    /// False for a ticket
    is_owner: bool,
}

/// Succeeds even while the cluster does not answer.
pub fn session(call: &ApiCall) -> Result<SessionJson> {
    let monitor = call.monitor()?;
    let sample = monitor.sample().ok();
    let account =
        sample.map(|sample| AccountJson { user: sample.user.clone(), role: sample.role.name() });
    let mut clusters =
        if call.is_owner() { Profiles::of_user()?.list() } else { vec![monitor.profile.clone()] };
    clusters.retain(|name| name != "allocation");
    Ok(SessionJson {
        version: env!("CARGO_PKG_VERSION"),
        cluster: monitor.profile.clone(),
        clusters,
        kind: profiles::describe(Some(&monitor.profile))?.kind.name(),
        account,
        is_owner: call.is_owner(),
    })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Pulse)]
struct LoadPointJson {
    #[schema(value_type = String, format = DateTime)]
    time: Option<String>,
    tasks_per_second: f64,
    waiting_tasks: u64,
    busy_workers: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Cluster)]
pub struct ClusterJson {
    name: String,
    host: String,
    #[schema(schema_with = cluster_states)]
    state: &'static str,
    #[schema(format = DateTime)]
    started: Option<String>,
    nodes: usize,
    workers: usize,
    busy_workers: usize,
    running_jobs: usize,
    queued_jobs: usize,
    waiting_tasks: u64,
    problem_count: usize,
    /// The 50 gravest
    problems: Vec<Problem>,
    /// Up to an hour
    history: Vec<LoadPointJson>,
}

fn cluster_states() -> Object {
    string_enum(&["running", "paused", "draining"])
}

pub fn overview(call: &ApiCall) -> Result<ClusterJson> {
    let monitor = call.monitor()?;
    let sample = monitor.sample()?;
    let status = &sample.status;
    let history = lock(&monitor.history).load().into_iter().map(|(point, rate)| LoadPointJson {
        time: rfc3339(point.time),
        tasks_per_second: rate,
        waiting_tasks: point.waiting,
        busy_workers: point.busy,
    });
    Ok(ClusterJson {
        name: status.name.clone(),
        host: status.host.clone(),
        state: status.state(),
        started: rfc3339(status.started),
        nodes: status.nodes.len(),
        workers: sample.workers.len(),
        busy_workers: sample.workers.iter().filter(|worker| is_busy(worker)).count(),
        running_jobs: sample.count_jobs(State::Running),
        queued_jobs: sample.count_jobs(State::Queued),
        waiting_tasks: sample.waiting_tasks(),
        problem_count: sample.problems.len(),
        problems: sample.problems.iter().take(MAX_PROBLEMS).cloned().collect(),
        history: history.collect(),
    })
}

pub fn pause(call: &ApiCall) -> Result<()> {
    call.send(Request::Pause(true))
}

pub fn resume(call: &ApiCall) -> Result<()> {
    call.send(Request::Pause(false))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Invitation)]
pub struct InvitationJson {
    /// It holds a ticket, which is a password
    command: String,
    is_for_this_machine_only: bool,
}

pub fn invite_node(call: &ApiCall) -> Result<InvitationJson> {
    let grant = TokenInfo { role: Role::Node.into(), name: "nodes".into(), ..TokenInfo::default() };
    let ticket = call.monitor()?.cluster()?.ask(Request::Invite(grant))?.ticket;
    let access = Access::from_ticket(&ticket)?;
    // Names cannot contain quotes. `echo` is a shell builtin, so `ps` never shows the ticket.
    let command = format!(
        "echo {ticket} | parhive join - && parhive node start --cluster '{}' --detach",
        access.name
    );
    Ok(InvitationJson { command, is_for_this_machine_only: access.is_for_one_machine() })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tests)]
pub struct TestsJson {
    #[schema(schema_with = test_states)]
    state: &'static str,
    #[schema(format = DateTime)]
    started: Option<String>,
    stages: Vec<StageJson>,
    /// A failure that no stage explains
    error: Option<String>,
}

fn test_states() -> Object {
    string_enum(&["not run", "running", "passed", "failed"])
}

fn tested_profile(call: &ApiCall) -> Result<String> {
    call.require_owner("tests").and_then(|()| Ok(profiles::describe(Some(call.profile()))?.name))
}

pub fn tests(call: &ApiCall) -> Result<TestsJson> {
    let latest = call.server.doctor_runs.latest(&tested_profile(call)?);
    let state = match latest.as_ref().map(|run| run.has_passed) {
        None => "not run",
        Some(None) => "running",
        Some(Some(true)) => "passed",
        Some(Some(false)) => "failed",
    };
    let run = latest.unwrap_or_default();
    let is_unexplained = state == "failed" && run.stages.iter().all(|stage| stage.passed);
    let error = unless_empty(&run.last_line).filter(|_| is_unexplained);
    Ok(TestsJson { state, started: rfc3339(run.started), stages: run.stages, error })
}

pub fn start_tests(call: &ApiCall) -> Result<()> {
    let server = &call.server;
    server.doctor_runs.start(&server.config.installation.executable, &tested_profile(call)?)
}
