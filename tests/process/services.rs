//! Starting, stopping and inspecting job managers and nodes.

use std::process::Stdio;

use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox};
use crate::user::{GATED, User, column, process_id, until};

const START: &str = "manager start --name Lab --listen 127.0.0.1:0";

#[test]
fn detached_services_are_ready_when_start_returns_and_gone_when_stop_does() {
    let it = Sandbox::new();
    assert!(it.run(&format!("{START} --detach")).contains("listens at 127.0.0.1:"));
    assert!(it.run("node start --name n1 --workers 3 --detach").contains("with 3 workers"));
    let (manager, node) = (it.json("manager status"), it.json("node status"));
    assert_eq!([&manager["state"], &node["state"]], ["running", "ready"]);
    assert_eq!([&manager["nodes"], &manager["workers"], &manager["busy"]], [1, 3, 0]);
    assert!([manager, node].iter().all(|of| it.processes().contains(&process_id(&of["process"]))));
    assert!(it.run("manager status").contains("1 node with 3 workers"));
    assert!(it.run("node status").contains("n1-3") && it.run("nodes").contains("ready"));
    assert_eq!(it.run("submit --cluster lab --wait true"), "1\n");

    it.run("node stop");
    it.fail("node status --name n1", "node:notFound");
    it.run("manager stop");
    assert!(it.processes().is_empty());
    it.fail("manager status", "manager:unreachable");
    it.run("manager stop");
    assert!(it.lines_of("state/managers/Lab/log").concat().contains("node n1 has left"));
}

#[test]
fn a_service_starts_although_nobody_reads_its_announcement() {
    let it = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut start = it.typed(&format!("{START} --detach"));
    assert!(start.stdout(writer).stderr(Stdio::null()).status().unwrap().success());
    it.run("manager status");
    it.run("manager stop");
}

#[test]
fn a_manager_returns_to_its_store_and_its_address() {
    let it = Sandbox::new();
    it.run(&format!("{START} --store elsewhere --detach"));
    let addresses = it.json("manager status")["addresses"].clone();
    it.submit("--cluster Lab", "true");
    for (options, jobs) in [("", json!([1])), ("--clean", json!([]))] {
        it.run("manager stop");
        it.run(&format!("manager start --name lab --detach {options}"));
        assert_eq!(it.json("manager status")["addresses"], addresses);
        assert_eq!(column(&it.json("jobs --cluster Lab"), "id"), jobs);
    }
    it.run("manager stop");
}

#[test]
fn a_draining_node_finishes_its_task_and_takes_no_other() {
    let mut lab = Lab::new(&[2]);
    lab.submit("", GATED);
    lab.runs(1);
    let stopper = lab.start("node stop --name n1 --drain");
    until("the node drains", || lab.node_state("n1") == "draining");
    lab.submit("", "true");
    lab.open_gate();
    stopper.succeed();
    lab.nodes.remove("n1").unwrap().succeed();
    lab.wait(1);
    assert_eq!(column(&lab.json("jobs"), "state"), json!(["finished", "queued"]));
}

#[test]
fn a_node_that_is_stopped_remotely_gives_its_task_back_at_no_cost() {
    let mut lab = Lab::new(&[1]);
    lab.submit("--retries 0", GATED);
    lab.runs(1);
    lab.invite("admin", "second").run("node stop --name n1");
    lab.nodes.remove("n1").unwrap().succeed();
    lab.open_gate();
    lab.start_node("n2", 1);
    lab.wait(1);
    assert_eq!(lab.lines_of("runs"), ["1.1 n1", "1.1 n2"]);
}

#[test]
fn a_draining_manager_sees_its_tasks_end_and_starts_no_other() {
    let mut lab = Lab::new(&[1]);
    lab.submit("--array 1-2", GATED);
    lab.runs(1);
    let stopper = lab.start("manager stop --drain");
    until("the manager drains", || lab.json("manager status")["state"] == "draining");
    lab.open_gate();
    stopper.succeed();
    lab.manager.take().unwrap().succeed();
    // A node stops without its manager too.
    lab.run("node stop --name n1");
    lab.start_manager(&[]);
    assert_eq!(column(&lab.json("tasks 1"), "state"), json!(["finished", "pending"]));
}

#[test]
fn a_stopped_managers_tasks_go_on() {
    let mut lab = Lab::new(&[1]);
    lab.submit("", GATED);
    lab.runs(1);
    lab.run("manager stop");
    lab.manager.take().unwrap().succeed();
    lab.start_manager(&[]);
    lab.open_gate();
    lab.wait(1);
    assert_eq!(lab.lines_of("runs").len(), 1);
}

#[test]
fn a_store_a_port_and_a_name_have_one_owner() {
    let lab = Lab::new(&[1]);
    lab.wait(lab.submit("", "true"));
    let status = lab.json("manager status");
    for options in ["--name Lab", "--name LAB --detach", "--name Two --store state/managers/Lab"] {
        let line = format!("manager start --clean --listen 127.0.0.1:0 {options}");
        let message = lab.fail(&line, "manager:alreadyRunning");
        assert!(message.contains(&format!("process {}", status["process"])), "{message}");
    }
    let address = status["addresses"][0].as_str().unwrap();
    lab.fail(&format!("manager start --name Two --listen {address}"), "manager:cannotListen");
    lab.fail("node start --name n1 --detach", "node:alreadyRunning");
    lab.invite("node", "other").fail("node start --name n1", "node:nameTaken");
    assert_eq!(lab.submit("--wait", "true"), 2);
    assert_eq!(column(&lab.json("jobs"), "id"), json!([1, 2]));
}

#[test]
fn a_node_is_not_listed_without_a_working_octave() {
    let lab = Lab::new(&[]);
    for octave in ["no-such-octave", "false"] {
        lab.fail(&format!("node start --octave {octave} --detach"), "node:noOctave");
    }
    lab.fail("node start --name ../n1", "invalidName");
    assert_eq!(lab.json("nodes"), json!([]));
}

#[test]
fn a_job_of_100_000_tasks_takes_under_1_kb_of_the_managers_memory_for_each() {
    let peak = |manager: &Option<Running>| {
        let status = format!("/proc/{}/status", manager.as_ref().unwrap().child.id());
        let status = std::fs::read_to_string(status).unwrap();
        let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next();
        1024 * kilobytes.unwrap().parse::<u64>().unwrap()
    };
    let mut lab = Lab::new(&[]);
    let empty = peak(&lab.manager);
    lab.submit("--array 1-100000", "true");
    for step in ["jobs", "cancel 1"] {
        assert_eq!(lab.json("jobs")[0]["tasks"]["pending"], 100_000);
        lab.run(step);
        let for_each = peak(&lab.manager).saturating_sub(empty) / 100_000;
        assert!(for_each < 1000, "{for_each} bytes a task, after '{step}'");
        lab.manager = None;
        lab.start_manager(&[]);
    }
}
