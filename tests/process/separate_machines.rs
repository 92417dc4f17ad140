//! A cluster whose machines share a network and nothing else.

use std::fs;

use serde_json::json;

use crate::network::Network;
use crate::sandbox::repository;
use crate::user::{User, column, failure_of, until};

const NAMES: &[&str] = &["laptop", "head", "compute-0-0", "compute-0-1"];

#[test]
fn octave_finds_a_manager_joins_it_and_has_its_own_code_run_on_two_nodes() {
    let network = Network::new(NAMES);
    let [laptop, head, first, second] = [0, 1, 2, 3].map(|k| network.boot(NAMES[k]));
    head.shell("mdce start; startjobmanager -name Lab").succeed();
    head.shell("startworker -name w1 -jobmanagerhost head -remotehost compute-0-0 -v -clean")
        .succeed();
    second.run(&format!("join --workers 1 {}", head.run("invite --node")));

    let stranger = laptop.eval(
        "jm = findResource('jobmanager'); printf('%d %s on %s\\n', numel(jm), jm.Name, jm.Host);
         try, createJob(jm); catch e, disp(e.identifier), disp(e.message), end",
    );
    assert!(stranger.starts_with("1 Lab on head\nparhive:manager:noCredentials\n"), "{stranger}");
    assert!(stranger.contains("parhive join"), "{stranger}");
    assert_eq!(head.json("jobs -c Lab"), json!([]));

    // The scenario pauses the queue, which takes an admin.
    laptop.run(&format!("join {}", head.run("invite --admin ada")));
    let scenario = repository().join("tests/fixtures/classic_jobs.m");
    fs::copy(scenario, laptop.path("classic_jobs.m")).unwrap();
    assert_eq!(laptop.eval("classic_jobs"), "scenario holds\n");

    // Each job holds its worker until the other has one too.
    let code = "function y = signed(x)
                  fclose(fopen('~/begun', 'w'));
                  while ~exist('~/go', 'file'), pause(0.02); end
                  y = sprintf('%d on %s', doubled(x), gethostname());
                end";
    fs::write(laptop.path("signed.m"), code).unwrap();
    fs::write(laptop.path("doubled.m"), "function y = doubled(x), y = 2 * x; end").unwrap();
    laptop.eval("for k = 1:2, batch(parcluster('Lab'), @signed, 1, {21}); end");
    for node in [&first, &second] {
        until("a job has begun on each node", || node.path("begun").exists());
        assert!(!node.path("signed.m").exists() && !laptop.path("begun").exists());
    }
    [&first, &second].iter().for_each(|node| fs::write(node.path("go"), "").unwrap());
    let results = laptop.eval(
        "c = parcluster('Lab'); a = c.Jobs(end - 1); b = c.Jobs(end); wait(a); wait(b);
         printf('%s\\n', sort([fetchOutputs(a), fetchOutputs(b)]){:})",
    );
    assert_eq!(results, "42 on compute-0-0\n42 on compute-0-1\n");
}

#[test]
fn work_that_opens_the_default_clusters_pool_sends_its_code() {
    let network = Network::of_cluster();
    let cluster = network.boot_cluster([1, 1], "");
    let laptop = &cluster.laptop;
    laptop.run("profile default Lab");
    // A few files on the path would be copied even if no code named them.
    laptop.shell("mkdir lib && for k in $(seq 200); do touch lib/a$k.m lib/z$k.m; done").succeed();
    let code = "function y = on_node(~), y = gethostname()(1); end";
    fs::write(laptop.path("lib/on_node.m"), code).unwrap();
    for work in [
        "parfor k = 1:1, y(k) = on_node(k); end",
        "spmd, each = on_node(); end; y = each{1};",
        "y = fetchOutputs(parfeval(@() on_node(), 1));",
        "y = pararrayfun(2, @(k) on_node(k), 1);",
    ] {
        let output = laptop.eval(&format!("addpath lib; {work}\nprintf('[%c]', y)"));
        assert!(output.ends_with("[n]"), "{work}: {output}");
    }
}

#[test]
fn an_admins_script_builds_a_cluster_remotely_and_takes_it_down() {
    let network = Network::new(NAMES);
    let [laptop, head, node] = [0, 1, 2].map(|k| network.boot(NAMES[k]));
    let start = |flags: &str| {
        laptop.shell(&format!("startworker -jobmanagerhost head -remotehost {flags}"))
    };
    assert!(failure_of(start("compute-0-0"), "manager:noCredentials").contains("parhive join"));

    laptop.shell("startjobmanager -name 'Our Lab' -remotehost head -v").succeed();
    start("compute-0-0 -name 'w 1'").succeed();
    let logins = node.logins();
    assert!(logins.contains("join -") && !logins.contains("parhive1-"), "{logins}");
    assert_eq!(column(&laptop.json("tokens"), "role"), json!(["admin", "node"]));

    // Now that a node runs there, the manager reaches it, by its name or its address.
    start("compute-0-0 -name w2").succeed();
    start("192.0.2.3 -name w3").succeed();
    laptop.shell("stopworker -remotehost compute-0-0 -name w2").succeed();
    let status = laptop.shell("nodestatus -remotehost compute-0-0 -json").succeed();
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!(column(&status["workers"], "name"), json!(["w 1", "w3"]));
    assert!(laptop.shell("nodestatus -remotehost head").succeed().contains("Our Lab"));
    assert_eq!(node.logins(), logins);

    failure_of(start("compute-0-1"), "classic:sshFailed");
    failure_of(laptop.shell("stopjobmanager -remotehost head -name Other"), "manager:notFound");

    // With the manager gone, only ssh reaches the node.
    laptop.shell("stopjobmanager -name 'Our Lab' -remotehost head").succeed();
    failure_of(head.shell("mdce status"), "classic:stopped");
    laptop.shell("stopworker -remotehost compute-0-0 -name w3").succeed();
    laptop.shell("startjobmanager -name 'Our Lab' -remotehost head").succeed();
    until("the node is back", || column(&laptop.json("nodes"), "state") == json!(["ready"]));
    assert_eq!(column(&laptop.json("nodes")[0]["slots"], "name"), json!(["w 1"]));
}

#[test]
fn a_manager_is_neither_reached_nor_announced_until_it_is_told_to_serve_the_network() {
    let network = Network::new(NAMES);
    let [laptop, head] = [0, 1].map(|k| network.boot(NAMES[k]));
    head.shell("startjobmanager").succeed();
    let search =
        "warning('off', 'parhive:manager:notFound'); disp(numel(findResource('jobmanager')))";
    assert_eq!(laptop.eval(search), "0\n");
    laptop.fail(&format!("join {}", head.run("invite --user ada")), "manager:unreachable");
    failure_of(head.shell("startworker -remotehost laptop"), "manager:loopbackOnly");

    head.shell("stopjobmanager; mdce start; startjobmanager; startworker -remotehost laptop")
        .succeed();
    assert_eq!(column(&head.json("nodes")[0]["slots"], "name"), json!(["laptop_worker"]));
}

#[test]
fn the_task_of_a_node_whose_cable_is_pulled_runs_on_another() {
    let network = Network::new(NAMES);
    let [head, first, second] = [1, 2, 3].map(|k| network.boot(NAMES[k]));
    head.run("manager start --name Lab --listen 0.0.0.0 --node-timeout 6 --detach");
    let join = format!("join --workers 1 {}", head.run("invite --node"));
    first.run(&join);
    let job = head.submit("-c Lab", "touch ~/begun; [ -e ~/go ] || sleep 600");
    until("the task has begun", || first.path("begun").exists());
    fs::write(second.path("go"), "").unwrap();
    second.run(&join);

    first.connect(false);
    head.wait(format!("-c Lab {job}"));
    assert_eq!(head.json(&format!("tasks -c Lab {job}"))[0]["node"], "compute-0-1");
    first.connect(true);
    until("both nodes are ready and idle", || column(&head.json("nodes"), "busy") == json!([0, 0]));
}
