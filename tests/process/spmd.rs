//! The way that a block's messages take, and blocks whose machines or links fail.

use std::fs;

use rustix::process::Signal;

use crate::network::{Cluster, Network};
use crate::sandbox::{Running, Sandbox, kill, output_of};
use crate::user::{User, until};

/// Each of two workers sends the other 40 MB.
const SWAP: &str = "parpool('Lab', 2);
    spmd, y = sum(labSendReceive(3 - labindex, 3 - labindex, labindex * ones(1, 5e6))); end
    printf('<%d>', y{:})";
const SWAPPED: &str = "<10000000><5000000>";
const MEGABYTE: u64 = 1_000_000;

#[test]
fn messages_go_straight_from_node_to_node() {
    let network = Network::of_cluster();
    let Cluster { laptop, head, nodes } = &network.boot_cluster([1, 1], "");
    assert_eq!(laptop.eval(SWAP), SWAPPED);
    let received = [laptop, head, &nodes[0], &nodes[1]].map(|it| it.bytes_received() / MEGABYTE);
    assert!(matches!(received, [0, 0, 40..44, 40..44]), "{received:?}");
}

#[test]
fn nodes_that_cannot_reach_each_other_talk_through_the_manager() {
    let network = Network::of_cluster();
    let Cluster { laptop, head, nodes } = &network.boot_cluster([1, 1], "");
    nodes.iter().for_each(|node| node.isolate());
    assert_eq!(laptop.eval(SWAP), SWAPPED);
    let received = [laptop, head].map(|it| it.bytes_received() / MEGABYTE);
    assert!(matches!(received, [0, 80..88]), "{received:?}");
}

/// Two workers talk for ever. Then the pool is used again.
const CHAT: &str = "parpool('Lab', 2);
    try
      spmd, labBarrier; labBarrier; mkdir('~/begun'); while true, labBarrier; end, end
    catch e, printf('%s: %s\\n', e.identifier, e.message), end
    spmd, y = gplus(1); end, printf('<%d>', y{:})";

#[test]
fn a_link_that_breaks_ends_the_block_and_the_next_finds_another_way() {
    let network = Network::of_cluster();
    let Cluster { laptop, nodes, .. } = &network.boot_cluster([1, 1], "");
    let client = laptop.start_octave(CHAT);
    until("both have begun", || nodes.iter().all(|node| node.path("begun").exists()));
    nodes.iter().for_each(|node| node.isolate());
    let output = client.succeed();
    assert!(output.contains("parhive:spmd:linkLost") && output.ends_with("<2><2>"), "{output}");
}

#[test]
fn a_node_whose_cable_is_pulled_ends_the_block_and_the_rest_of_the_pool_goes_on() {
    let network = Network::of_cluster();
    let Cluster { laptop, nodes, .. } = &network.boot_cluster([1, 1], "--node-timeout 6");
    let client = laptop.start_octave(CHAT);
    until("both have begun", || nodes.iter().all(|node| node.path("begun").exists()));
    nodes[1].connect(false);
    let output = client.succeed();
    for part in ["spmd:workerDied: worker 2 was lost with its node", "1 worker on the node n2"] {
        assert!(output.contains(part), "{output}");
    }
    assert!(output.ends_with("<1>"), "{output}");
}

#[test]
fn an_interrupt_ends_the_block_on_workers_that_wait_or_compute() {
    let sandbox = Sandbox::new();
    let client = Running::start(&mut sandbox.eval(include_str!("programs/interrupted_block.m")));
    sandbox.runs(3);
    kill(client.child.id(), Signal::INT);
    let output = client.succeed();
    assert!(output.contains("<15><15><15>"), "{output}");
}

#[test]
fn a_failed_block_spares_a_worker_that_is_slow_to_stop_and_replaces_one_that_never_does() {
    let output =
        output_of(&mut Sandbox::new().eval(include_str!("programs/workers_slow_to_stop.m")));
    assert_eq!(output, "<1><1><0><1>");
}

#[test]
fn a_pool_outlives_its_temporary_folder() {
    let sandbox = Sandbox::new();
    let temporary = sandbox.path("temporary");
    fs::create_dir(&temporary).unwrap();
    let mut octave = sandbox.eval(
        "parpool(2); system('rm -r temporary');
         spmd, y = gplus(1); end, printf('<%d>', y{:});
         try, spmd, if labindex == 2, exit; end, end, end
         spmd, y = gplus(labindex); end, printf('<%d>', y{:}); disp open; pause(600)",
    );
    let mut client = Running::start(octave.env("TMPDIR", &temporary));
    client.wait_for("<3><3>open");
    assert!(client.output().starts_with("<2><2>"), "{}", client.output());
    let top = || output_of(sandbox.parhive().args(["top", "--once"]).env("TMPDIR", &temporary));
    until("top finds the pool again", || top().contains("local pool of process"));

    kill(client.child.id(), Signal::KILL);
    let folders = || fs::read_dir(&temporary).unwrap().flatten();
    until("it leaves no socket behind", || {
        folders().all(|it| fs::read_dir(it.path()).unwrap().next().is_none())
    });
}
