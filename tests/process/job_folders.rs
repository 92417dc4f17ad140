//! Jobs on the local cluster, which has no service.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::sandbox::{Running, Sandbox, kill};
use crate::user::{GATED, User, column, failure_of, result_of};

/// The local cluster gets one worker, whatever the machine has.
fn submit_to_one_worker(sandbox: &Sandbox, options: &str, script: &str) {
    let mut submit = sandbox.typed(&format!("submit {options} -- sh -c"));
    result_of(submit.arg(script).env("SLURM_CPUS_ON_NODE", "1"));
}

#[test]
fn a_job_outlives_its_submitter_and_its_terminal() {
    let sandbox = Sandbox::new();
    let mut submit = sandbox.typed("submit --wait -- sh -c");
    let submitter = Running::start(submit.arg(format!("{GATED}; echo done")).process_group(0));
    sandbox.runs(1);
    let group = Pid::from_child(&submitter.child);
    kill_process_group(group, Signal::KILL).unwrap();
    assert!(!submitter.finish().0.success());
    sandbox.open_gate();
    sandbox.wait(1);
    assert_eq!(sandbox.run("logs 1"), "done\n");
}

#[test]
fn jobs_share_the_workers_oldest_first_in_any_storage() {
    let sandbox = Sandbox::new();
    for (name, storage) in [("a", ""), ("b", ""), ("c", "--storage other"), ("d", ""), ("e", "")] {
        let script = format!(
            "mkdir busy && echo {name}$PARHIVE_TASK_ID >> runs && \
             until [ -e go ]; do sleep 0.02; done && rmdir busy"
        );
        submit_to_one_worker(&sandbox, &format!("--array 1-2 {storage}"), &script);
    }
    sandbox.runs(1);
    assert_eq!(column(&sandbox.json("jobs"), "place"), json!([null, 1, 2, 3]));
    // Neither job blocks the jobs behind it.
    sandbox.run("cancel 2");
    kill(sandbox.process_with("local 3 --"), Signal::KILL);
    sandbox.open_gate();
    sandbox.wait("1 4");
    assert_eq!(sandbox.lines_of("runs"), ["a1", "a2", "c1", "c2", "e1", "e2"]);
}

#[test]
fn numbers_are_distinct_among_many_submitters_and_after_deletion() {
    let sandbox = Sandbox::new();
    let submitters: Vec<_> = (0..20).map(|k| sandbox.start(&format!("submit echo {k}"))).collect();
    let jobs: Vec<u64> =
        submitters.into_iter().map(|it| it.succeed().trim().parse().unwrap()).collect();
    assert_eq!(BTreeSet::from_iter(jobs.clone()), (1..=20).collect());
    for (k, job) in jobs.iter().enumerate() {
        sandbox.wait(job);
        assert_eq!(sandbox.run(&format!("logs {job}")), format!("{k}\n"));
        sandbox.run(&format!("delete {job}"));
    }
    assert_eq!(sandbox.json("jobs"), json!([]));
    assert_eq!(sandbox.submit("--wait", "true"), 21);
}

#[test]
fn a_killed_runner_fails_its_job_and_keeps_what_has_finished() {
    let sandbox = Sandbox::new();
    let script = format!("[ $PARHIVE_TASK_ID = 1 ] && exec echo kept; {GATED}");
    submit_to_one_worker(&sandbox, "--array 1-3", &script);
    sandbox.runs(1);
    let waiter = sandbox.start("wait 1");
    kill(sandbox.process_with("job-runner"), Signal::KILL);
    assert!(failure_of(waiter, "job:taskFailed").contains("ended before the job did"));
    let job = &sandbox.json("jobs")[0];
    assert_eq!([&job["state"], &job["error"]["identifier"]], ["failed", "parhive:job:runnerLost"]);
    assert_eq!([&job["tasks"]["succeeded"], &job["tasks"]["failed"]], [1, 2]);
    assert_eq!(sandbox.run("logs 1.1"), "kept\n");
    submit_to_one_worker(&sandbox, "--wait", "true");
}
