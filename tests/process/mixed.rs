//! A cluster whose nodes run different Octaves. `make test-mixed` runs these with each as the client.

use crate::lab::Lab;
use crate::other_build::OtherBuild;
use crate::sandbox::output_of;
use crate::suites;
use crate::user::User;

fn lab(own_workers: u32) -> Lab {
    let (mut lab, line) = (Lab::new(&[own_workers]), "node start --name n2 --workers 1");
    let node = OtherBuild::named("other").start_service(&lab.sandbox, line, "has joined");
    lab.nodes.insert("n2".into(), node);
    lab
}

#[test]
#[ignore = "needs two Octaves"]
fn jobs_and_pools_use_both() {
    let lab = lab(1);
    suites::run(&lab.sandbox, "Lab", "jobs");
    let nodes = lab.json("nodes");
    assert_ne!(nodes[0]["octave"], nodes[1]["octave"]);
    assert!(lab.run("doctor").contains("The nodes run Octave "));
    let code = "parpool('Lab'); parfor k = 1:2, v{k} = version; end, disp(numel(unique(v)))";
    assert_eq!(output_of(&mut lab.sandbox.eval(code)), "2\n");
}

#[test]
#[ignore = "needs two Octaves"]
fn loops_and_futures_give_the_clients_own_results() {
    let lab = lab(2);
    for suite in ["values", "variables", "generated", "futures"] {
        suites::run(&lab.sandbox, "Lab", &format!("{suite} pool"));
    }
}
