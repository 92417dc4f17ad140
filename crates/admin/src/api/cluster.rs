//! The cluster as a whole.

use parhive_config::profiles::{self, Profiles};
use parhive_core::Result;
use parhive_core::model::State;
use parhive_interp::dates::exact_time;
use parhive_protocol::cluster::{Grant, Request};
use parhive_protocol::{Access, Role};
use parhive_report::records::unless_empty;
use serde_json::{Value, json};

use super::Call;
use crate::lock;
use crate::sample::is_busy;

const MOST_PROBLEMS: usize = 50;

/// It answers even while the cluster does not.
pub fn session(call: &Call) -> Result<Value> {
    let watch = call.watch()?;
    let account = watch.sample().ok().map(|it| json!({"user": it.user, "role": it.role.name()}));
    let mut clusters =
        if call.is_owners() { Profiles::of_user()?.list() } else { vec![watch.profile.clone()] };
    clusters.retain(|name| name != "allocation");
    Ok(json!({
        "version": env!("CARGO_PKG_VERSION"), "cluster": watch.profile, "clusters": clusters,
        "type": profiles::describe(Some(&watch.profile))?.kind.name(),
        "account": account, "is_owner": call.is_owners(),
    }))
}

pub fn overview(call: &Call) -> Result<Value> {
    let watch = call.watch()?;
    let sample = watch.sample()?;
    let (status, jobs) = (&sample.status, |state| {
        sample.jobs.iter().filter(|it| it.progress.state() == state).count()
    });
    let problems = sample.problems.iter().take(MOST_PROBLEMS).map(|it| {
        json!({
            "kind": it.kind, "is_grave": it.is_grave, "message": it.message,
            "node": it.node, "job": it.job, "task": it.task, "pool": it.pool,
        })
    });
    let history = lock(&watch.history).pulses().into_iter().map(|(it, rate)| {
        json!({"time": exact_time(it.time), "tasks_per_second": rate, "waiting_tasks": it.waiting, "busy_workers": it.busy})
    });
    Ok(json!({
        "name": status.name, "host": status.host, "state": status.state(), "started": exact_time(status.started),
        "nodes": status.nodes.len(), "workers": sample.workers.len(),
        "busy_workers": sample.workers.iter().filter(|it| is_busy(it)).count(),
        "running_jobs": jobs(State::Running), "queued_jobs": jobs(State::Queued),
        "waiting_tasks": sample.waiting_tasks(), "problem_count": sample.problems.len(),
        "problems": problems.collect::<Value>(), "history": history.collect::<Value>(),
    }))
}

pub fn invite_node(call: &Call) -> Result<Value> {
    let grant = Grant { role: Role::Node.into(), name: "nodes".into(), ..Grant::default() };
    let ticket = call.watch()?.cluster()?.ask(Request::Invite(grant))?.ticket;
    let access = Access::from_ticket(&ticket)?;
    // A name has no quote, and a shell's own echo shows the ticket in no list of processes.
    let command = format!(
        "echo {ticket} | parhive join - && parhive node start --cluster '{}' --detach",
        access.name
    );
    Ok(json!({"command": command, "is_for_this_machine_only": access.is_for_one_machine()}))
}

fn tested_profile(call: &Call) -> Result<String> {
    call.require_owner("tests").and_then(|()| Ok(profiles::describe(Some(call.profile()))?.name))
}

pub fn tests(call: &Call) -> Result<Value> {
    let latest = call.center.checks.latest(&tested_profile(call)?);
    let state = match latest.as_ref().map(|it| it.has_passed) {
        None => "not run",
        Some(None) => "running",
        Some(Some(true)) => "passed",
        Some(Some(false)) => "failed",
    };
    let run = latest.unwrap_or_default();
    let is_unexplained = state == "failed" && run.stages.iter().all(|it| it["passed"] == true);
    Ok(json!({
        "state": state, "started": exact_time(run.started), "stages": run.stages,
        "error": unless_empty(&run.last_words).filter(|_| is_unexplained),
    }))
}

pub fn start_tests(call: &Call) -> Result<Value> {
    let center = &call.center;
    center
        .checks
        .start(&center.config.installation.executable, &tested_profile(call)?)
        .map(|()| Value::Null)
}
