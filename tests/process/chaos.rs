//! Jobs, loops, futures and spmd blocks on four machines, under a seeded schedule of faults. The seed
//! fixes the faults and their times; what they meet depends on the machine.

mod fault;
mod ledger;
mod site;

use std::collections::BTreeMap;

use fault::{Fault, Schedule};
use ledger::Ledger;
use site::{HEAD, Site};

use crate::network::Network;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

#[test]
fn nothing_is_lost() {
    let (seed, wanted) = (setting("PARHIVE_CHAOS_SEED", 1), setting("PARHIVE_CHAOS_FAULTS", 20));
    println!("{wanted} faults, from the seed {seed}");
    let network = Network::of_cluster();
    let (mut site, mut schedule) = (Site::start(&network), Schedule::new(seed));
    let mut counts = BTreeMap::<_, u64>::new();
    while counts.values().sum::<u64>() < wanted {
        let round = schedule.next_round();
        println!("{round:?}");
        fault::play(&round, &mut site)
            .into_iter()
            .for_each(|it| *counts.entry(it).or_default() += 1);
        site.recover();
    }
    let ledger = site.close_books();
    println!("Faults: {counts:?}\n{}", ledger.summary());
    assert_eq!([ledger.complaints(), site.shut_down()].concat(), [""; 0]);
}

/// The planted bug is that of a manager that acknowledges what it has not stored, and of a node
/// that leaves things behind.
#[test]
fn the_checker_catches_a_manager_that_forgets_and_a_node_that_leaks() {
    let network = Network::of_cluster();
    let mut site = Site::start(&network);
    for script in ["cp -a .local/state earlier", "rm -r .local/state; mv earlier .local/state"] {
        site.stop_clients();
        Fault::KillService(HEAD).inflict(&mut site);
        site.machines[HEAD].shell(script).succeed();
        if script.starts_with("cp") {
            site.recover();
        }
    }
    site.machines[2].shell("touch /dev/shm/leak; setsid sleep 1000 &").succeed();
    site.start_services();
    let complaints = [site.close_books().complaints(), site.shut_down()].concat().join("\n");
    for expected in ["was acknowledged, and is lost", "/dev/shm/leak", "sleep 1000"] {
        assert!(complaints.contains(expected), "{complaints}");
    }
}

#[test]
fn the_checker_catches_wrong_changed_and_unexplained_outcomes() {
    let right = ledger::right_result(1).iter().map(|it| format!(" {it}")).collect::<String>();
    let clean = format!("@ begin 1 job\n@ acknowledged 1 7\n@ stamps 1 5\n@ result 1{right}\n");
    let complaints = |printed: &str, audit: &str, successes| {
        Ledger::new(printed, audit, |_| vec![successes; ledger::TASKS]).complaints().concat()
    };
    assert_eq!(complaints(&clean, &clean, 1), "");
    assert!(complaints(&clean, &clean, 2).contains("recorded"));
    assert!(complaints(&clean, &clean.replace("stamps 1 5", "stamps 1 6"), 1).contains("changed"));
    assert!(complaints(&clean.replace("result 1 ", "result 1 9"), &clean, 1).contains("wrong"));
    assert!(complaints("@ begin 2 loop\n@ error 2 Octave:undefined x", "", 1).contains("cause"));
}
