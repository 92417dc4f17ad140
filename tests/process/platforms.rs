//! A cluster whose nodes have different processors. `make test-platforms` runs these.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, from_make};
use crate::suites;
use crate::user::{User, column};

fn setting(architecture: &str, name: &str) -> PathBuf {
    from_make(&format!("PARHIVE_TEST_{}_{name}", architecture.to_uppercase()))
}

fn command_on(architecture: &str, sandbox: &Sandbox, program: impl AsRef<OsStr>) -> Command {
    let (mut command, octave) = (sandbox.command(program), setting(architecture, "OCTAVE"));
    command.env("OCTAVE_HOME", octave.ancestors().nth(2).unwrap()).env("OCTAVE", octave);
    command.env("HOME", setting(architecture, "HOME"));
    command
}

fn start(architecture: &str, sandbox: &Sandbox, line: &str, ready: &str) -> Running {
    let program = setting(architecture, "HOME").join("bin/parhive");
    let mut service =
        Running::start(command_on(architecture, sandbox, program).args(line.split(' ')));
    service.wait_for(ready);
    service
}

/// Each node is named after its architecture.
fn lab(manager: &str, nodes: &[(&str, u32)]) -> Lab {
    let (sandbox, line) = (Sandbox::new(), "manager start --name Lab --listen 127.0.0.1:0");
    let manager = Some(start(manager, &sandbox, line, "listens at"));
    let node = |&(name, workers): &(&str, u32)| {
        let line = format!("node start --cluster Lab --name {name} --workers {workers}");
        (name.to_owned(), start(name, &sandbox, &line, "has joined"))
    };
    Lab { nodes: nodes.iter().map(node).collect(), manager, sandbox }
}

fn run_suite(client: &str, lab: &Lab, suite: &str) {
    let mut octave = command_on(client, &lab.sandbox, setting(client, "OCTAVE"));
    octave.args(["--norc", "--no-history", "--quiet"]);
    suites::run_in(octave, "Lab", suite);
}

fn all_three_serve(client: &str) {
    let lab = lab(client, &[("amd64", 1), ("arm64", 1), ("i386", 1)]);
    assert_eq!(column(&lab.json("nodes"), "word_size"), serde_json::json!([64, 64, 32]));
    run_suite(client, &lab, "platforms/all_three");
}

#[test]
#[ignore = "needs three builds"]
fn all_three_serve_an_amd64_client_and_manager() {
    all_three_serve("amd64");
}

#[test]
#[ignore = "needs three builds"]
fn all_three_serve_an_arm64_client_and_manager() {
    all_three_serve("arm64");
}

#[test]
#[ignore = "needs three builds"]
fn all_three_serve_an_i386_client_and_manager() {
    all_three_serve("i386");
}

#[test]
#[ignore = "needs three builds"]
fn an_i386_node_refuses_what_is_too_large() {
    run_suite("amd64", &lab("amd64", &[("amd64", 1), ("i386", 1)]), "platforms/too_large_for_node");
}

#[test]
#[ignore = "needs three builds"]
fn an_i386_client_refuses_what_is_too_large() {
    run_suite("i386", &lab("amd64", &[("amd64", 2)]), "platforms/too_large_for_client");
}

/// Not `job_files`, which sends a MEX file of the client's.
#[test]
#[ignore = "needs three builds"]
fn an_i386_node_passes_the_suites_of_jobs() {
    let lab = lab("amd64", &[("amd64", 1), ("i386", 1)]);
    for suite in ["jobs", "communicating"] {
        run_suite("amd64", &lab, suite);
    }
}

/// Not `variables`, which compares Octave's own messages, and those name the largest index.
#[test]
#[ignore = "needs three builds"]
fn an_i386_node_passes_the_suites_of_pools() {
    let lab = lab("amd64", &[("amd64", 1), ("i386", 2)]);
    for suite in ["values", "futures", "state", "random"] {
        run_suite("amd64", &lab, &format!("{suite} pool"));
    }
}

#[test]
#[ignore = "needs three builds"]
fn an_i386_node_passes_the_suites_of_messages_and_arrays() {
    let lab = lab("amd64", &[("amd64", 4), ("i386", 4)]);
    for suite in ["messages", "arrays"] {
        run_suite("amd64", &lab, suite);
    }
}
