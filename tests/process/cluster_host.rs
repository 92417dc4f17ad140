//! Jobs from a laptop that shares no folder with its cluster.

use std::fs;

use crate::network::Network;
use crate::sandbox::repository;
use crate::user::User;

#[test]
fn jobs_and_results_go_through_one_login() {
    let network = Network::new(&["desk", "head", "away"]);
    let [desk, head] = ["desk", "head"].map(|name| network.boot(name));
    let stand_in = repository().join("tests/schedulers/stand_in.py");
    // Only a login shell finds the scheduler, and it is talkative.
    fs::write(head.path(".profile"), "echo Welcome; printf 'to the cluster'; PATH=$HOME/lsf:$PATH")
        .unwrap();
    head.shell(&format!("mkdir lsf; python3 -B '{}' lsf $HOME/lsf", stand_in.display())).succeed();
    fs::write(desk.path("only_here.m"), "function y = only_here(x)\ny = {gethostname(), -x};\nend")
        .unwrap();

    desk.eval(
        "c = parallel.cluster.LSF('JobStorageLocation', '~/my jobs', 'ClusterHost', 'head');
         saveAsProfile(c, 'far'); x = rand(1500);
         j = batch(parcluster('far'), @only_here, 1, {x}); wait(j);
         assert({fetchOutputs(j){1}, c.HasSharedFilesystem, c.Jobs(1).ID}, {{'head', -x}, false, 1});
         evalc('validate(c)');
         try, parpool(c, 1); catch e, end, assert(e.identifier, 'parhive:cluster:unsupported');",
    );
    assert_eq!(head.logins().lines().count(), 1);
    assert!(head.path("my jobs/Job1").is_dir() && !desk.path("my jobs").exists());

    let job = desk.submit("--cluster far", "hostname");
    desk.wait(format!("--cluster far {job}"));
    assert_eq!(desk.run(&format!("logs --cluster far {job}")), "head\n");
    head.shell("printf '#!/bin/sh\necho parhive-storage-2; exec cat' > newer; chmod +x newer")
        .succeed();
    desk.eval(
        "c = parcluster('far'); assert(fetchOutputs(c.Jobs(1)){1}{1}, 'head');
         c = parallel.cluster.LSF('ClusterHost', 'head', 'ClusterParhive', '~/nowhere/parhive');
         try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:notInstalled');
         c.ClusterParhive = '~/newer';
         try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:version');
         c.ClusterHost = 'away';
         try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:unreachable');",
    );
}
