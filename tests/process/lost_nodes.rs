//! What becomes of the tasks of a node or a fork server that dies or falls silent.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::kill;
use crate::user::{GATED, User, column, failure_of, until};

/// Its manager declares a killed node lost after 2 s, and a silent one after 6 s.
fn lab_with_short_timeouts() -> Lab {
    let mut lab = Lab::new(&[]);
    lab.manager = None;
    lab.start_manager(&["--node-timeout", "6"]);
    lab.start_node("n1", 1);
    lab
}

#[test]
fn a_killed_nodes_task_runs_elsewhere_until_its_retries_are_used_up() {
    let mut lab = lab_with_short_timeouts();
    lab.submit("--retries 1", GATED);
    lab.runs(1);
    lab.start_node("n2", 1);
    lab.nodes.remove("n1");
    assert_eq!(lab.runs(2), ["1.1 n1", "1.1 n2"]);
    lab.start_node("n3", 1);
    lab.nodes.remove("n2");

    let message = lab.fail("wait 1", "job:taskFailed");
    assert!(message.contains("2 times") && message.contains("node n2 was lost"), "{message}");
    assert_eq!(lab.json("tasks 1")[0]["error"]["identifier"], "parhive:task:workerLost");
    assert!(lab.run("logs 1 --debug").contains("attempt 1, on n1-1: its node n1 was lost"));
    assert_eq!(lab.lines_of("runs").len(), 2);
    assert_eq!(column(&lab.json("nodes"), "name"), json!(["n3"]));
}

#[test]
fn a_node_that_is_started_again_takes_its_own_place_at_once() {
    let mut lab = Lab::new(&[1]);
    lab.submit("", GATED);
    lab.runs(1);
    lab.nodes.remove("n1");
    lab.start_node("n1", 1);
    lab.runs(2);
    lab.open_gate();
    lab.wait(1);
    assert!(lab.run("logs 1 --debug").contains("its node n1 was restarted"));
}

#[test]
fn a_frozen_node_ends_the_task_that_another_took_over_and_works_again() {
    let mut lab = lab_with_short_timeouts();
    lab.submit("", &format!("echo $$ >> shells; {GATED}; echo $PARHIVE_NODE"));
    lab.runs(1);
    lab.start_node("n2", 1);
    lab.signal_node("n1", Signal::STOP);
    assert_eq!(lab.runs(2), ["1.1 n1", "1.1 n2"]);
    lab.signal_node("n1", Signal::CONT);
    let stale = lab.lines_of("shells")[0].parse().unwrap();
    until("the first attempt has ended", || !lab.sandbox.processes().contains(&stale));

    lab.wait(lab.submit("", "true"));
    assert_eq!(lab.json("tasks 2")[0]["node"], "n1");
    lab.open_gate();
    lab.wait(1);
    assert_eq!(lab.run("logs 1"), "n2\n");
}

#[test]
fn a_frozen_nodes_work_counts_if_nobody_took_it_over() {
    let lab = lab_with_short_timeouts();
    lab.submit("", &format!("{GATED}; echo done"));
    lab.runs(1);
    lab.signal_node("n1", Signal::STOP);
    lab.open_gate();
    until("the node is given up", || lab.node_state("n1").is_null());
    assert!(lab.json("jobs")[0]["reason"].as_str().unwrap().contains("no worker"));
    lab.signal_node("n1", Signal::CONT);
    lab.wait(1);
    assert_eq!((lab.run("logs 1"), lab.lines_of("runs").len()), ("done\n".into(), 1));
}

#[test]
fn a_killed_fork_server_is_replaced_but_a_failed_command_is_not_retried() {
    let lab = Lab::new(&[1]);
    lab.submit("--retries 5", &format!("{GATED}; exit 3"));
    lab.runs(1);
    kill(lab.process_with("command-template"), Signal::KILL);
    lab.runs(2);
    lab.open_gate();
    assert!(lab.fail("wait 1", "job:taskFailed").contains("exited with status 3"));
    let task = &lab.json("tasks 1")[0];
    assert_eq!([&task["attempts"], &task["failures"]], [2, 1]);
}

#[test]
fn of_two_clones_of_a_node_one_gives_way() {
    let mut lab = Lab::new(&[1]);
    let original = lab.nodes.remove("n1").unwrap();
    let identity = std::fs::read(lab.sandbox.path("state/nodes/Lab/n1/identity")).unwrap();
    lab.sandbox.write("clone/nodes/Lab/n1/identity", identity);
    let machine = lab.invite("node", "clone");
    let mut clone = machine.start("node start --name n1 --workers 2");
    clone.wait_for("has joined");
    failure_of(original, "node:nameTaken");
    assert_eq!(column(&lab.json("nodes"), "workers"), json!([2]));
}
