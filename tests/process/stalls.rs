//! Workers that really stall, and what their users are told.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, kill, output_of, repository};
use crate::user::{User, process_id, until};

/// Each way that `stall_in.m` can stall, its line there, and how the warning describes the worker.
const WAYS: [(&str, u32, &str); 4] = [
    ("loop", 9, ") computes. Its memory is"),
    ("system", 11, ") sleeps in 'sleep 600'."),
    ("pipe", 13, ") waits on I/O."),
    ("stop", 15, ") is stopped by a signal."),
];

fn octave(sandbox: &Sandbox, code: &str) -> Command {
    let mut command = sandbox.eval(code);
    command
        .env("PARHIVE_STALL_SECONDS", "2")
        .arg("--path")
        .arg(repository().join("tests/fixtures/code"));
    command
}

fn busy_workers(user: &impl User) -> Vec<Value> {
    user.json("stack").as_array().unwrap().clone()
}

/// Runs `code` with each way to stall, and checks its warning about `what`.
fn stall_each_way(user: &impl User, code: &str, what: &str, then: impl Fn(&str)) {
    let sandbox = user.sandbox();
    output_of(sandbox.command("mkfifo").arg("fifo"));
    for (way, line, activity) in WAYS {
        let mut client = Running::start(&mut octave(sandbox, &format!("way = '{way}'; {code}")));
        client.wait_for(if way == "stop" { "pkill -CONT" } else { "parhive stack" });
        let warning = client.output();
        for part in [what, activity, &format!("\n  stall_in.m:{line} in stall_in"), " on node "] {
            assert!(warning.contains(part), "no '{part}' in:\n{warning}");
        }
        then(activity);

        until("all other work has finished", || busy_workers(user).len() == 1);
        assert!(user.run("stack").contains(&format!("stall_in.m:{line}")));
        if way == "loop" {
            until("the worker's memory rises", || user.run("stack").contains(", rising from "));
        }
        assert!(user.run("top").contains(", 1 busy\n"));
        match way {
            "loop" => user.open_gate(),
            "system" => kill(user.lines_of("sleeper")[0].parse().unwrap(), Signal::TERM),
            "pipe" => fs::write(sandbox.path("fifo"), "x").unwrap(),
            _ => kill(process_id(&busy_workers(user)[0]["process"]), Signal::CONT),
        }
        let output = client.succeed();
        assert_eq!(output.matches(" has run for ").count(), 1, "{output}");
    }
}

/// The stalled iteration is in the middle of a chunk of ten.
const LOOP: &str =
    "parfor (k = 1:40, parforOptions(gcp, 'RangePartitionMethod', 'fixed', 'SubrangeSize', 10))
                      y(k) = stall_in(way, k); fclose(fopen(sprintf('%s%d', way, k), 'w'));
                    end, assert(y, 1:40)";

#[test]
fn a_stalled_iteration_is_named_once_and_the_rest_of_its_chunk_finishes() {
    let sandbox = Sandbox::new();
    stall_each_way(
        &sandbox,
        &format!("parpool(2); {LOOP}"),
        "iteration k = 7 of the parfor loop",
        |activity| {
            let (way, ..) = WAYS.into_iter().find(|it| it.2 == activity).unwrap();
            let is_done = |k| sandbox.path(&format!("{way}{k}")).exists();
            until("only 7 is left", || (1..=40).all(|k| is_done(k) == (k != 7)));
        },
    );
}

#[test]
fn a_stall_in_a_pool_on_a_cluster_is_in_the_log_of_its_job_too() {
    let lab = Lab::new(&[1, 1]);
    let code = "parpool('Lab', 2); parfor k = 1:4000, y(k) = stall_in(way, k - 2000); end";
    stall_each_way(&lab, code, "iteration k = 2007 of", |activity| {
        let job = &lab.json("jobs")[0]["id"];
        until("the log has it", || lab.run(&format!("history {job}")).contains(activity));
    });
}

#[test]
fn a_stalled_future_is_named() {
    let code = "parpool(2); for k = 1:20, f(k) = parfeval(@stall_in, 1, way, k); end, wait(f);";
    stall_each_way(&Sandbox::new(), code, "future 7 has run", |_| {});
}

#[test]
fn the_worker_that_holds_up_a_block_or_a_communicating_job_is_named() {
    let lab = Lab::new(&[2, 1]);
    let work = "@() gplus(stall_in('loop', labindex + 5))";
    for profile in ["local", "Lab"] {
        let cluster = format!("c = parcluster('{profile}');");
        let cluster = if profile == "local" { cluster + " c.NumWorkers = 3;" } else { cluster };
        let block = format!("parpool(c, 3); spmd, feval({work}); end");
        let job = format!(
            "j = createParallelJob(c, 'NumWorkersRange', [3 3]); createTask(j, {work}, 1); submit(j); wait(j);"
        );
        for (code, who) in [(block, "worker 2 of"), (job, "task 2 of")] {
            let mut client =
                Running::start(&mut octave(&lab.sandbox, &format!("{cluster} {code}")));
            client.wait_for("stall_in.m:9");
            lab.open_gate();
            let output = client.succeed();
            assert!(output.contains(who), "{output}");
            assert_eq!(output.matches(" has run for ").count(), 1, "{output}");
            fs::remove_file(lab.sandbox.path("go")).unwrap();
        }
    }
}

fn job_on(cluster: &str) -> String {
    format!(
        "{cluster}; j = createJob(c); for k = 1:20, createTask(j, @stall_in, 1, {{way, k}}); end, submit(j);
         while ~wait(j, 'finished', 1), end, assert(strfind(getDebugLog(j), 'stall_in.m:'));"
    )
}

#[test]
fn a_stalled_task_is_named_on_this_machine() {
    stall_each_way(
        &Sandbox::new(),
        &job_on("c = parcluster; c.NumWorkers = 2"),
        "task 7 of job",
        |_| {},
    );
}

#[test]
fn a_stalled_task_is_named_on_a_job_manager() {
    stall_each_way(&Lab::new(&[1, 1]), &job_on("c = parcluster('Lab')"), "task 7 of job", |_| {});
}

#[test]
fn a_stall_in_the_pool_of_a_batch_job_reaches_whoever_waits_for_it() {
    let lab = Lab::new(&[3]);
    for profile in ["local", "Lab"] {
        let code = format!(
            "wait(batch(parcluster('{profile}'), 'parfor k = 1:20, stall_in(\"loop\", k); end', 'Pool', 2));"
        );
        Running::start(&mut octave(&lab.sandbox, &code)).wait_for("iteration k = 7 of");
        lab.run(&format!("cancel -c {profile} 1"));
    }
}

#[test]
fn a_stalled_command_is_shown_to_its_owner_alone() {
    let lab = Lab::new(&[2]);
    let (ada, bob) = (lab.invite("user", "ada"), lab.invite("user", "bob"));
    let mut submit = ada.typed("submit --wait --array 1-9 -- sh -c");
    submit.arg("[ $PARHIVE_TASK_ID != 3 ] || sleep 600").env("PARHIVE_STALL_SECONDS", "1");
    Running::start(&mut submit).wait_for("sleeps in 'sleep 600'");
    assert!(ada.run("stack 1.3").contains("sleep 600"));
    assert!(bob.run("top").contains("1.3") && !bob.run("stack --json").contains("sleep 600"));
    ada.fail("stack 1.4", "job:notRunning");
}

#[test]
fn a_loop_that_slows_as_its_memory_grows_is_reported_once() {
    let code = include_str!("programs/leaking_loop.m");
    let output = output_of(&mut octave(&Sandbox::new(), code));
    assert_eq!(output.matches("slows down as its workers' memory grows").count(), 1, "{output}");
}

#[test]
fn healthy_long_work_is_not_reported() {
    let code = "c = parcluster; c.NumWorkers = 2; j = createJob(c); createTask(j, @pause, 0, {{3}, {3}, {3}}); submit(j);
                parpool(3); parfor k = 1:6, pause(2 + k / 4); end
                f = parfeval(@rand, 1); wait([f, parfeval(@pause, 0, 3)]); wait(j);";
    assert_eq!(output_of(&mut octave(&Sandbox::new(), code)), "");
}
