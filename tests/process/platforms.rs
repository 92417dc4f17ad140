//! A cluster whose nodes have different processors. `make test-platforms` runs these.

use crate::lab::Lab;
use crate::other_build::OtherBuild;
use crate::sandbox::Sandbox;
use crate::suites;
use crate::user::{User, column};

/// Each node is named after its architecture.
fn lab(manager: &str, nodes: &[(&str, u32)]) -> Lab {
    let (sandbox, line) = (Sandbox::new(), "manager start --name Lab --listen 127.0.0.1:0");
    let manager = Some(OtherBuild::named(manager).start_service(&sandbox, line, "listens at"));
    let node = |&(name, workers): &(&str, u32)| {
        let line = format!("node start --cluster Lab --name {name} --workers {workers}");
        (name.to_owned(), OtherBuild::named(name).start_service(&sandbox, &line, "has joined"))
    };
    Lab { nodes: nodes.iter().map(node).collect(), manager, sandbox }
}

fn run_suite(client: &str, lab: &Lab, suite: &str) {
    let mut octave = OtherBuild::named(client).octave(&lab.sandbox);
    octave.env("PARHIVE_TEST_MIXED_PROCESSORS", "1");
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

/// Leaves out `job_files`, which sends a MEX file of the client's.
#[test]
#[ignore = "needs three builds"]
fn an_i386_node_passes_the_suites_of_jobs() {
    let lab = lab("amd64", &[("amd64", 1), ("i386", 1)]);
    for suite in ["jobs", "communicating"] {
        run_suite("amd64", &lab, suite);
    }
}

/// Leaves out `variables`, which compares Octave's own messages, and those name the largest index.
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
