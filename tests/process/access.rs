//! Tickets, tokens and roles, and callers that have none.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::Sandbox;
use crate::user::{GATED, Guest, User, column, failure_of, result_of, until};

fn credentials(sandbox: &Sandbox, home: &str) -> PathBuf {
    let mut files = fs::read_dir(sandbox.path(home).join("credentials")).unwrap();
    files.next().unwrap().unwrap().path()
}

fn token(sandbox: &Sandbox, home: &str) -> String {
    let text = fs::read_to_string(credentials(sandbox, home)).unwrap();
    text.split('"').find(|part| part.len() == 64).unwrap().into()
}

#[test]
fn a_user_sees_the_whole_queue_and_touches_only_their_own_jobs() {
    let lab = Lab::new(&[1]);
    let (owner, other) = (lab.invite("user", "owner"), lab.invite("user", "other"));
    owner.submit("", GATED);
    other.submit("", "echo mine");
    assert_eq!(column(&other.json("jobs"), "owner"), json!(["owner", "other"]));
    assert_eq!(column(&other.json("nodes"), "name"), json!(["n1"]));
    let verbs = ["tasks", "logs", "logs --debug", "wait", "cancel", "delete", "promote", "demote"];
    for verb in verbs {
        assert!(other.fail(&format!("{verb} 1"), "manager:forbidden").contains("belongs to owner"));
    }
    let stops = ["manager stop", "node stop --name n1", "node start --name n2"];
    for line in ["pause", "resume", "invite --admin me", "tokens", "revoke 1"].iter().chain(&stops)
    {
        other.fail(line, "manager:forbidden");
    }
    owner.run("cancel 1");
    assert_eq!(lab.json("jobs")[0]["error"]["message"], "cancelled by owner");
    other.wait(2);
    assert_eq!([other.run("logs 2"), lab.run("logs 2")], ["mine\n"; 2]);
    lab.run("delete 1 2");
}

#[test]
fn a_nodes_ticket_runs_tasks_and_nothing_else_until_it_is_revoked() {
    let lab = Lab::new(&[]);
    let machine = lab.invite("node", "rack");
    let node = machine.start("node start --name n1 --workers 1");
    lab.submit("--retries 0", GATED);
    lab.runs(1);
    for line in ["submit true", "jobs", "logs 1", "cancel 1", "pause", "invite --node"] {
        machine.fail(line, "manager:forbidden");
    }
    assert_eq!(machine.json("manager status")["busy"], 1);

    lab.run("revoke rack");
    assert!(failure_of(node, "manager:badToken").contains("revoked"));
    assert_eq!(lab.json("tasks 1")[0]["state"], "pending");
    machine.fail("node start --name n1", "manager:badToken");
}

#[test]
fn revoking_ends_a_wait_and_outlasts_a_restart() {
    let mut lab = Lab::new(&[]);
    let mut waiter = lab.invite("user", "gone").start("submit --wait true");
    lab.invite("user", "kept");
    waiter.wait_for("1\n");
    lab.run("revoke 1");
    failure_of(waiter, "manager:badToken");
    lab.fail("revoke nobody", "token:notFound");

    lab.manager = None;
    lab.start_manager(&[]);
    Guest { lab: &lab, home: "gone" }.fail("jobs", "manager:badToken");
    Guest { lab: &lab, home: "kept" }.run("jobs");
    let tokens = lab.json("tokens");
    assert!(tokens[0]["revoked"].is_string() && tokens[1]["revoked"].is_null());
}

#[test]
fn what_is_wrong_or_missing_is_named() {
    let mut lab = Lab::new(&[]);
    let (ticket, guest) = (lab.run("invite --user guest"), Guest { lab: &lab, home: "guest" });
    assert!(guest.fail("jobs", "unknownProfile").contains("parhive join"));
    guest.fail(&format!("join {}", &ticket[..ticket.len() - 5]), "ticket:invalid");
    let saved = fs::File::open(lab.sandbox.write("ticket", &ticket)).unwrap();
    result_of(guest.typed("join -").stdin(saved));

    let file = credentials(&lab.sandbox, "guest");
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, text.replace(&token(&lab.sandbox, "guest"), &"0".repeat(64))).unwrap();
    assert!(guest.fail("submit true", "manager:badToken").contains("parhive join"));
    fs::remove_file(&file).unwrap();
    assert!(guest.fail("jobs", "manager:noCredentials").contains("parhive join"));
    fs::write(&file, text).unwrap();

    let address = lab.json("manager status")["addresses"][0].as_str().unwrap().to_string();
    lab.manager = None;
    for line in ["jobs", "submit true", "wait 1", "node start --name n1"] {
        assert!(lab.fail(line, "manager:unreachable").contains(&address));
    }

    // A new store has a new certificate.
    let mut impostor = lab.start(&format!("manager start --name Two --listen {address}"));
    impostor.wait_for("listens at");
    let message = Guest { lab: &lab, home: "guest" }.fail("jobs", "manager:unreachable");
    assert!(message.contains("another job manager answers there"), "{message}");
    assert!(!impostor.output().contains("refused"), "the token was sent");
}

#[test]
fn garbage_and_silent_connections_hold_nobody_up() {
    let mut lab = Lab::new(&[]);
    lab.manager = None;
    // The test opens more connections than the manager has file descriptors.
    lab.start_manager_under(&["prlimit", "--nofile=100"], &[]);
    lab.start_node("n1", 1);

    let status = lab.json("manager status");
    let mut random = fastrand::Rng::with_seed(1);
    let connect = |k: usize| {
        let mut socket = TcpStream::connect(status["addresses"][0].as_str().unwrap()).unwrap();
        let noise: Vec<_> = (0..random.usize(..5000)).map(|_| random.u8(..)).collect();
        let endless_handshake = b"\x16\x03\x01\x3f\xff\x01";
        let texts = [&noise[..], b"GET / HTTP/1.1\r\n\r\n", endless_handshake, b"", b""];
        // The manager may hang up first.
        socket.write_all(texts[k % texts.len()]).ok();
        socket
    };
    let _open: Vec<_> = (0..300).map(connect).collect();
    assert_eq!(lab.submit("--wait", "true"), 1);
    let log = lab.manager.as_ref().unwrap().output();
    assert!(!log.contains("cannot be taken") && !log.contains("panic"), "{log}");
}

/// The files in `folder`, each with whether its mode and its folders' let another user read it.
fn files(folder: &Path, is_open: bool) -> Vec<(PathBuf, bool)> {
    let below = |path: PathBuf| {
        let mode = path.metadata().unwrap().permissions().mode();
        match path.is_dir() {
            true => files(&path, is_open && mode & 0o011 != 0),
            false => vec![(path, is_open && mode & 0o044 != 0)],
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap().path())).collect()
}

#[test]
fn no_secret_is_in_a_log_a_task_or_a_file_that_others_can_read() {
    let it = Sandbox::new();
    for folder in ["state", "store", "rack"] {
        fs::create_dir(it.path(folder)).unwrap();
        fs::set_permissions(it.path(folder), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut said = it.run("manager start --name Lab --listen 127.0.0.1:0 --store store --detach");
    let ticket = it.run("invite --node").trim().to_string();
    let mut join = it.typed(&format!("join {ticket} --workers 1"));
    said += &result_of(join.env("PARHIVE_HOME", it.path("rack")));
    let attached = it.write("attached", "a user's secret\n".repeat(5000));
    for cluster in ["Lab", "local"] {
        let options = format!("--cluster {cluster} --wait --attach attached --env");
        let mut submit = it.typed(&format!("submit {options}"));
        result_of(submit.args(["KEY=a user's secret", "env"]));
    }
    fs::remove_file(attached).unwrap();
    let code = "c = parcluster(); c.JobStorageLocation = 'new'; wait(batch(c, @rand, 0, {}, 'EnvironmentVariables', 'KEY'));";
    result_of(it.eval(code).env("KEY", "a user's secret"));
    said += &(it.run("logs 1 --cluster Lab") + &it.run("tokens --json"));
    for process in it.processes() {
        said += &fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default();
    }
    it.run("revoke nodes");
    let refusal = || it.lines_of("store/log").concat().contains("refused");
    until("the node has been refused", refusal);
    it.run("manager stop");
    until("the node has gone", || it.processes().is_empty());

    let secrets = [ticket, token(&it, "state"), token(&it, "rack")];
    assert!(secrets.iter().all(|secret| !said.contains(secret)));
    for (file, is_open) in files(&it.path(""), true) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).to_string();
        let has_token = secrets.iter().any(|secret| text.contains(secret));
        assert!(!has_token || file.parent().unwrap().ends_with("credentials"), "{file:?}");
        let is_secret =
            has_token || text.contains("a user's secret") || file.ends_with("journal.db");
        assert!(!(is_secret && is_open), "others can read {file:?}");
    }
}
