//! `kill -9` of a job manager.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::Running;
use crate::user::{GATED, User, column, until};

const TASKS: usize = 6;

/// Submits jobs, a few ahead of the nodes, until it is told to stop. Returns the acknowledged jobs.
fn keep_submitting(mut submit: Command, runs: &Path, is_over: &AtomicBool) -> Vec<u64> {
    let mut acknowledged = Vec::new();
    loop {
        let has_run = || std::fs::read_to_string(runs).unwrap_or_default().lines().count() / TASKS;
        until("tasks have run", || {
            is_over.load(Ordering::Relaxed) || has_run() + 8 > acknowledged.len()
        });
        if is_over.load(Ordering::Relaxed) {
            return acknowledged;
        }
        let output = submit.output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        match String::from_utf8_lossy(&output.stdout).trim().parse() {
            Ok(job) => acknowledged.push(job),
            Err(_) => assert!(complaint.contains("[parhive:manager:unreachable]"), "{complaint}"),
        }
    }
}

#[test]
fn at_any_moment_no_job_is_lost_and_no_task_runs_twice() {
    let mut lab = Lab::new(&[2, 2]);
    let mut submit = lab.typed(&format!("submit --array 1-{TASKS} -- sh -c"));
    submit.arg("echo $PARHIVE_JOB_ID.$PARHIVE_TASK_ID | tee -a runs");
    let (is_over, mut random) = (AtomicBool::new(false), fastrand::Rng::with_seed(1));
    let runs = lab.sandbox.path("runs");
    let acknowledged = std::thread::scope(|scope| {
        let submitter = scope.spawn(|| keep_submitting(submit, &runs, &is_over));
        let crashes = scope.spawn(|| {
            for _ in 0..30 {
                // Some crashes come before the nodes are back, and most amid their work.
                lab.runs(lab.lines_of("runs").len() + random.usize(..TASKS));
                std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
                lab.manager = None;
                lab.start_manager(&[]);
            }
        });
        let crashed = crashes.join();
        is_over.store(true, Ordering::Relaxed);
        crashed.and(submitter.join()).unwrap()
    });
    assert!(acknowledged.len() >= 10 && acknowledged.is_sorted_by(|a, b| a < b));

    // A submission whose answer was lost may have arrived too.
    let listed = lab.json("jobs");
    let submitted = listed.as_array().unwrap().iter().filter(|job| job["state"] != "pending");
    let submitted: BTreeSet<_> = submitted.map(|job| job["id"].as_u64().unwrap()).collect();
    assert!(acknowledged.iter().all(|job| submitted.contains(job)));
    let mut expected = Vec::new();
    for job in submitted {
        lab.wait(job);
        let printed: String = (1..=TASKS).map(|k| format!("[{k}] {job}.{k}\n")).collect();
        assert_eq!(lab.run(&format!("logs {job}")), printed);
        expected.extend((1..=TASKS).map(|task| format!("{job}.{task}")));
    }
    let mut runs = lab.lines_of("runs");
    runs.sort();
    expected.sort();
    assert_eq!(runs, expected);
}

#[test]
fn tasks_go_on_and_waiting_clients_reconnect() {
    let mut lab = Lab::new(&[2]);
    let script = format!("echo before; {GATED}; echo after; echo >> ended");
    let mut waiter = Running::start(lab.typed("submit --wait --array 1-2 -- sh -c").arg(script));
    lab.runs(2);
    let mut follower = lab.start("logs --follow 1.2");
    follower.wait_for("before");
    waiter.wait_for("1\n");

    lab.manager = None;
    lab.open_gate();
    until("both tasks have ended", || lab.lines_of("ended").len() == 2);
    waiter.wait_for("still waiting for job 1");
    lab.start_manager(&[]);
    assert!(waiter.succeed().contains("2 of 2 done"));
    let followed = follower.succeed();
    let printed: Vec<_> = followed.lines().filter(|it| !it.starts_with("parhive:")).collect();
    assert_eq!(printed, ["before", "after"]);
    assert_eq!(column(&lab.json("tasks 1"), "attempts"), json!([1, 1]));
}

#[test]
fn a_deleted_job_stays_deleted_and_its_number_is_not_given_again() {
    let mut lab = Lab::new(&[]);
    assert_eq!([lab.submit("", "true"), lab.submit("--array 1-30000", "true")], [1, 2]);
    lab.run("delete 2");
    lab.manager = None;
    lab.start_manager(&[]);
    assert_eq!(lab.submit("", "true"), 3);
    assert_eq!(column(&lab.json("jobs"), "id"), json!([1, 3]));
}

#[test]
fn a_retry_of_failed_and_cancelled_tasks_outlasts_a_crash() {
    let mut lab = Lab::new(&[1]);
    let job = lab.submit(
        "--array 1-3",
        &format!("[ -e go ] || [ $PARHIVE_TASK_ID != 1 ] || exit 3\n{GATED}"),
    );
    lab.runs(1);
    lab.run(&format!("cancel {job}"));
    lab.run("pause");
    assert_eq!(lab.run(&format!("retry {job}")), format!("{job}\n"));
    lab.manager = None;
    lab.start_manager(&[]);
    lab.open_gate();
    lab.run("resume");
    lab.wait(job);
    let outcomes = crate::user::column(&lab.json(&format!("history {job}")), "outcome");
    assert_eq!(
        outcomes,
        serde_json::json!(["failed", "succeeded", "cancelled", "succeeded", "succeeded"])
    );
    lab.fail(&format!("retry {job}"), "job:notRetryable");
}
