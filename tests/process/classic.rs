//! The classic admin commands, on one machine.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::sandbox::{Sandbox, from_make, kill, output_of};
use crate::user::{GATED, User, column, until};

/// Each line starts with a command that `make install` has linked.
struct Admin<'a>(&'a Sandbox);

impl User for Admin<'_> {
    fn sandbox(&self) -> &Sandbox {
        self.0
    }

    fn bare_command(&self) -> Command {
        let mut command = self.0.command("sh");
        command.args(["-c", r#"name=$1; shift; exec "$0/$name" "$@""#]);
        command.arg(from_make("PARHIVE_TEST_HOME").join("bin"));
        command
    }
}

impl Admin<'_> {
    fn workers(&self, flags: &str) -> Value {
        column(&self.json(&format!("nodestatus {flags}"))["workers"], "name")
    }
}

#[test]
fn the_service_brings_back_what_it_stopped_unless_it_is_cleaned() {
    let sandbox = Sandbox::new();
    let admin = Admin(&sandbox);
    admin.fail("mdce status", "classic:stopped");
    admin.run("startjobmanager -name Lab -baseport 0");
    admin.run("startworker -name w -num 2 -jobmanager lab -jobmanagerhost localhost -v -clean");
    admin.run("startworker -NAME extra");
    assert_eq!(admin.workers(""), json!(["extra", "w_1", "w_2"]));
    admin.run("stopworker -name w_1");
    sandbox.wait(format!("-c Lab {}", sandbox.submit("-c Lab", "true")));
    assert!(admin.run("mjs status").contains("with 2 workers"));

    admin.run("mdce stop");
    assert_eq!(sandbox.processes(), [0; 0]);
    admin.fail("mdce status", "classic:stopped");
    let mut console = admin.start("mdce console");
    console.wait_for("has started");
    assert_eq!(admin.workers(""), json!(["extra", "w_2"]));
    kill(console.child.id(), Signal::TERM);
    console.succeed();
    admin.fail("mdce status", "classic:stopped");
    admin.run("mdce start");
    admin.run("mdce restart");
    assert_eq!(admin.workers(""), json!(["extra", "w_2"]));
    assert_eq!(column(&sandbox.json("jobs -c Lab"), "state"), json!(["finished"]));

    admin.run("mdce stop -clean");
    admin.run("mdce start");
    assert_eq!(admin.json("nodestatus")["job_managers"], json!([]));
    admin.run("mdce stop");
    admin.run("startjobmanager -name Lab");
    assert_eq!(sandbox.json("jobs -c Lab"), json!([]));
    admin.run("stopjobmanager -name Lab");
}

#[test]
fn a_newer_record_is_refused_and_kept() {
    let sandbox = Sandbox::new();
    let admin = Admin(&sandbox);
    admin.run("mdce start");
    let files = fs::read_dir(sandbox.path("state/mdce")).unwrap();
    let file = files.map(|it| it.unwrap().path().with_extension("json")).next().unwrap();
    assert!(fs::read_to_string(&file).unwrap().contains(r#""version": 1"#));
    let newer = r#"{"version": 2, "started": "on Mondays"}"#;
    fs::write(&file, newer).unwrap();
    for line in ["mdce status", "mdce start", "mdce stop", "startjobmanager -baseport 0"] {
        let message = admin.fail(line, "classic:version");
        assert!(message.contains("not 2") && message.contains(file.to_str().unwrap()), "{message}");
    }
    assert_eq!(fs::read_to_string(file).unwrap(), newer);
}

#[test]
fn a_manager_keeps_its_jobs_unless_it_is_cleaned() {
    let sandbox = Sandbox::new();
    let admin = Admin(&sandbox);
    let jobs = || column(&sandbox.json("jobs -c default_jobmanager"), "id");
    admin.run("startjobmanager -baseport 0");
    sandbox.submit("-c default_jobmanager", "true");
    assert!(admin.start("startjobmanager").succeed().contains("running already"));
    admin.fail("startjobmanager -clean", "manager:alreadyRunning");
    assert!(admin.fail("stopjobmanager -name Lab", "manager:notFound").contains("default_job"));
    admin.run("stopjobmanager");
    admin.run("startjobmanager");
    assert_eq!(jobs(), json!([1]));
    admin.run("stopjobmanager -clean");
    admin.run("startjobmanager");
    assert_eq!(jobs(), json!([]));
    admin.run("stopjobmanager");
}

#[test]
fn workers_that_start_at_once_share_one_node() {
    let lab = Lab::new(&[]);
    let admin = Admin(&lab.sandbox);
    let starts = ["a", "b", "c"].map(|name| admin.start(&format!("startworker -name {name}")));
    starts.into_iter().for_each(|start| _ = start.succeed());
    assert_eq!(column(&lab.json("nodes"), "workers"), json!([3]));
    assert!(admin.start("startworker -name a").succeed().contains("worker:alreadyRunning"));
    assert!(admin.fail("stopworker -name d", "worker:notFound").contains("'a', 'b', 'c'"));
    admin.run("stopworker -all");
    assert_eq!(admin.workers(""), json!([]));
    lab.run("node stop");
}

#[test]
fn a_stopped_worker_gives_its_task_back_or_with_onidle_finishes_it() {
    let lab = Lab::new(&[1]);
    let admin = Admin(&lab.sandbox);
    let job = lab.submit("--retries 0", GATED);
    lab.runs(1);
    admin.run("startworker -name spare -remotehost n1");
    admin.run("stopworker -name n1-1 -remotehost n1");
    lab.runs(2);
    assert_eq!(admin.json("nodestatus -remotehost n1")["workers"][0]["status"], "Busy");

    let mut stop = admin.start("stopworker -name spare -remotehost n1 -onidle");
    stop.wait_for("Waiting for");
    lab.open_gate();
    stop.succeed();
    lab.wait(job);
    assert_eq!((lab.runs(2).len(), admin.workers("-remotehost n1")), (2, json!([])));
}

#[test]
fn a_worker_can_be_stopped_after_its_manager() {
    let mut lab = Lab::new(&[2]);
    Admin(&lab.sandbox).run("stopjobmanager -name Lab");
    Admin(&lab.sandbox).run("stopworker -name n1-1");
    let status = Admin(&lab.sandbox).json("nodestatus");
    assert_eq!(column(&status["workers"], "connection_to_job_manager"), json!(["Disconnected"]));
    lab.start_manager(&[]);
    until("the node is back", || lab.node_state("n1") == "ready");
    assert_eq!(column(&lab.json("nodes")[0]["slots"], "name"), json!(["n1-2"]));
}

#[test]
fn a_users_token_starts_no_worker() {
    let lab = Lab::new(&[1]);
    let user = lab.invite("user", "ada");
    user.fail("classic startworker -remotehost n1", "manager:forbidden");
    user.fail("classic startworker", "manager:forbidden");
    user.fail("classic stopworker -all -remotehost n1", "manager:forbidden");
}

#[test]
fn no_flag_is_dropped_in_silence() {
    let sandbox = Sandbox::new();
    let admin = Admin(&sandbox);
    let mistakes = [
        ("startworker", "manager:noCredentials", "parhive join"),
        ("startworker -nmae w1", "usage", "'-name'"),
        ("startworker -name -v", "usage", "no value"),
        ("startworker -num 0", "usage", "from 1 to"),
        ("startworker -name ../w", "invalidName", "../w"),
        ("startworker -remotehost a;b", "invalidName", "is no host"),
        ("stopworker -all -name w1", "usage", "one of them"),
        ("nodestatus -infolevel 4", "usage", "from 1 to 3"),
        ("mdce", "usage", "'start'"),
    ];
    for (line, id, words) in mistakes {
        assert!(admin.fail(line, id).contains(words), "{line}");
    }
    for line in ["nodestatus -baseport 1", "mdce stop -mdcedef x", "mjs stop -hostname x"] {
        assert!(admin.start(line).succeed().contains("classic:ignoredFlag"), "{line}");
    }
    assert!(admin.run("startworker -help").contains("-jobmanagerhost HOST"));
}

#[test]
fn octaves_system_runs_each_command() {
    let sandbox = Sandbox::new();
    let code = include_str!("programs/classic_commands_from_octave.m");
    output_of(sandbox.eval(code).env("PATH", "/usr/bin:/bin"));
    assert_eq!(Admin(&sandbox).workers(""), json!(["w"]));
    Admin(&sandbox).run("mdce stop");
}

#[test]
fn links_go_under_the_root_and_replace_nothing_else() {
    let sandbox = Sandbox::new();
    let link = sandbox.path("root/toolbox/distcomp/bin/nodestatus");
    output_of(sandbox.typed("link").env("OCTAVE_HOME", sandbox.path("root")));
    assert!(link.exists());
    sandbox.run("link --root root");
    assert!(output_of(&mut sandbox.command(&link)).contains("Workers"));
    sandbox.run("link --root root --remove");
    assert_eq!(fs::read_dir(sandbox.path("root")).unwrap().count(), 0);

    sandbox.write("root/toolbox/distcomp/bin/nodestatus", "theirs");
    sandbox.fail("link --root root", "link:occupied");
    sandbox.run("link --root root --remove");
    assert_eq!(fs::read_to_string(link).unwrap(), "theirs");
}
