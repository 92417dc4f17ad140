//! Jobs from a laptop that shares no folder with its cluster.

use std::fs;

use crate::network::Network;
use crate::prerequisites::require_programs;
use crate::sandbox::repository;
use crate::user::User;

#[test]
fn jobs_and_results_go_through_one_login() {
    require_programs(&["python3"]);
    let network = Network::new(&["laptop", "head", "away"]);
    let [laptop, head] = ["laptop", "head"].map(|name| network.boot(name));
    let stand_in = repository().join("tests/schedulers/stand_in.py");
    // Only a login shell finds the scheduler, and that shell prints a greeting.
    fs::write(head.path(".profile"), "echo Welcome; printf 'to the cluster'; PATH=$HOME/lsf:$PATH")
        .unwrap();
    head.shell(&format!("mkdir lsf; python3 -B '{}' lsf $HOME/lsf", stand_in.display())).succeed();
    fs::write(
        laptop.path("only_here.m"),
        "function y = only_here(x)\ny = {gethostname(), -x};\nend",
    )
    .unwrap();

    laptop.eval(include_str!("programs/cluster_host_job.m"));
    assert_eq!(head.logins().lines().count(), 1);
    assert!(head.path("my jobs/Job1").is_dir() && !laptop.path("my jobs").exists());

    let job = laptop.submit("--cluster far", "hostname");
    laptop.wait(format!("--cluster far {job}"));
    assert_eq!(laptop.run(&format!("logs --cluster far {job}")), "head\n");
    head.shell("printf '#!/bin/sh\necho parhive-storage-2; exec cat' > newer; chmod +x newer")
        .succeed();
    laptop.eval(include_str!("programs/cluster_host_errors.m"));
}
