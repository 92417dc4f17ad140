//! Finished jobs and logs do not pile up.

use std::fs::File;

use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::Sandbox;
use crate::user::{GATED, User, column, until};

#[test]
fn a_manager_deletes_only_the_jobs_that_ended_long_enough_ago() {
    let mut lab = Lab::new(&[2]);
    lab.submit("", GATED);
    lab.submit("--wait", "true");
    lab.manager = None;
    lab.start_manager(&["--keep-days", "0.00001"]);
    until("the finished job is gone", || column(&lab.json("jobs"), "id") == json!([1]));
    assert_eq!(lab.json("jobs")[0]["state"], "running");
}

#[test]
fn users_delete_their_own_old_jobs() {
    let lab = Lab::new(&[2]);
    lab.invite("user", "other").submit("--wait", "true");
    assert_eq!(deleted_of_two_jobs(&lab), ["", "2\n"]);
    assert_eq!(deleted_of_two_jobs(&lab.sandbox), ["", "1\n"]);
    lab.open_gate();
    lab.sandbox.wait(2);
}

fn deleted_of_two_jobs(user: &impl User) -> [String; 2] {
    user.submit("--wait", "true");
    user.submit("", GATED);
    ["1", "0"].map(|days| user.run(&format!("delete --older-than {days}")))
}

#[test]
fn a_long_log_is_set_aside_while_its_service_runs() {
    let sandbox = Sandbox::new();
    sandbox.run("manager start --name Lab --listen 127.0.0.1:0 --store store --detach");
    let log = sandbox.path("store/log");
    File::options().write(true).open(&log).unwrap().set_len(17 << 20).unwrap();
    sandbox.run("node start --name n1 --workers 1 --detach");
    sandbox.run("node stop --name n1");
    sandbox.run("manager stop");
    assert!(sandbox.path("store/log.old").exists() && log.metadata().unwrap().len() < 10_000);
    assert!(sandbox.lines_of("store/log").concat().contains("n1 has joined"));
}
