//! Commands as tasks. Each case runs on the local cluster and on a job manager.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::lab::Lab;
use crate::sandbox::{Sandbox, from_make, repository};
use crate::user::{GATED, User, column, result_of};

macro_rules! on_both_clusters {
    ($($case:ident),+ $(,)?) => {
        mod local {
            $(#[test] fn $case() { super::$case(&super::Sandbox::new()) })+
        }
        mod manager {
            $(#[test] fn $case() { super::$case(&super::Lab::new(&[2])) })+
        }
    };
}

on_both_clusters!(
    each_task_knows_its_numbers_and_its_node,
    text_stays_text,
    attached_files_are_those_of_the_submission,
    following_prints_each_line_once_as_it_comes,
    failures_give_a_status_and_a_cause,
    cancelling_keeps_what_has_finished,
    output_is_whole_up_to_its_limit,
);

fn each_task_knows_its_numbers_and_its_node(user: &impl User) {
    let script = "echo $PARHIVE_JOB_ID $PARHIVE_TASK_ID $PARHIVE_NODE $(pwd) $(cat)";
    assert_eq!(user.submit("--wait --name sweep --array 7,0-4:2", script), 1);
    let tasks = user.json("tasks 1");
    assert_eq!(column(&tasks, "id"), json!([0, 2, 4, 7]));
    let (node, here) = (tasks[0]["node"].as_str().unwrap(), user.sandbox().path("."));
    let line = |task| format!("1 {task} {node} {}\n", here.canonicalize().unwrap().display());
    assert_eq!(user.run("logs 1"), [0, 2, 4, 7].map(|k| format!("[{k}] {}", line(k))).concat());
    assert_eq!(user.run("logs 1.7"), line(7));
    let job = &user.json("jobs")[0];
    assert_eq!([&job["name"], &job["state"]], ["sweep", "finished"]);
    assert!(job["tasks"]["succeeded"] == 4 && job["finished"].is_string());
    assert!(user.run("jobs").contains("4 of 4 done"));
    assert_eq!(user.run("tasks 1").matches("finished").count(), 4);
}

fn text_stays_text(user: &impl User) {
    let text = "it's \"é\" $(touch ran) `touch ran`; *\n\ta=b\\ \x1b[2J";
    let words = [text.as_bytes(), b"", b"--wait", b"\xff\xfe"].map(OsStr::from_bytes);
    let mut submit = user.typed("submit --wait --env PASSED --env");
    submit.arg(format!("GIVEN={text}")).args(["--name", text]).env("PASSED", words[3]);
    submit.args(["--", "sh", "-c", r#"printf '<%s>' "$GIVEN" "$PASSED" "$@""#, "sh"]);
    result_of(submit.args(words));
    let expected = [words[0], words[3]].into_iter().chain(words);
    let expected: Vec<_> = expected.flat_map(|it| [b"<", it.as_bytes(), b">"].concat()).collect();
    assert_eq!(user.typed("logs 1").output().unwrap().stdout, expected);
    assert_eq!(user.json("jobs")[0]["name"], text);
    for table in [user.run("jobs"), user.run("tasks 1")] {
        assert!(table.lines().count() == 2 && !table.contains('\x1b'), "{table}");
    }
    assert!(!user.sandbox().path("ran").exists());
}

fn attached_files_are_those_of_the_submission(user: &impl User) {
    let (sandbox, large) = (user.sandbox(), "0123456789".repeat(100_000));
    let gate = sandbox.path("go");
    let script = "#!/bin/sh\nuntil [ -e \"$1\" ]; do sleep 0.02; done; cat data/*/* \"$2\"";
    let program = sandbox.write("show it", script);
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("data/it's é/large", &large);
    let note = sandbox.write("note", "as submitted");
    let mut submit = user.typed("submit --attach data --attach note --attach");
    result_of(submit.args(["show it", "./show it"]).args([&gate, &note]));
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    sandbox.write("note", "changed");
    user.open_gate();
    user.wait(1);
    assert!(user.run("logs 1") == large + "as submitted");
    assert!(user.fail("submit --attach absent true", "missingFile").contains("absent"));
    assert_eq!(column(&user.json("jobs"), "id"), json!([1]));
}

fn following_prints_each_line_once_as_it_comes(user: &impl User) {
    user.submit(
        "--array 1-2",
        &format!("echo out; printf 'half '; {GATED}; printf 'err\nend' >&2"),
    );
    let mut follower = user.start("logs --follow 1");
    follower.wait_for("[1] out\n");
    user.open_gate();
    let followed = follower.succeed();
    for label in ["[1] ", "[2] "] {
        let lines: Vec<_> = followed.lines().filter_map(|it| it.strip_prefix(label)).collect();
        assert_eq!(lines, ["out", "half err", "end"]);
    }
}

fn failures_give_a_status_and_a_cause(user: &impl User) {
    user.submit(
        "--array 1-3",
        "case $PARHIVE_TASK_ID in 2) echo why; exit 7;; 3) kill -9 $$; esac",
    );
    let message = user.fail("wait 1", "job:taskFailed");
    assert!(message.contains("2 tasks of job 1") && message.contains("status 7"), "{message}");
    assert!(
        message.contains("why") && user.fail("wait 1.3", "job:taskFailed").contains("signal 9")
    );
    user.wait("1.1");
    let failed = user.json("tasks 1 --failed");
    assert_eq!(
        [column(&failed, "id"), column(&failed, "attempts")],
        [json!([2, 3]), json!([1, 1])]
    );
    assert!(user.fail("submit --wait no-such-program", "job:taskFailed").contains("cannot be run"));
    for job in ["0", "9", "18446744073709551615"] {
        for verb in ["tasks", "logs", "wait", "cancel", "delete"] {
            user.fail(&format!("{verb} {job}"), "job:notFound");
        }
    }
    for verb in ["logs", "wait", "cancel", "delete"] {
        user.fail(&format!("{verb} 1.4294967295"), "task:notFound");
    }
    user.fail("delete 9 2", "job:notFound");
    assert_eq!(column(&user.json("jobs"), "id"), json!([1]));
}

fn cancelling_keeps_what_has_finished(user: &impl User) {
    user.submit("--array 1-200", &format!("echo begun; [ $PARHIVE_TASK_ID = 1 ] && exit; {GATED}"));
    user.wait("1.1");
    user.fail("wait --timeout 0 1", "job:timeout");
    user.run("cancel 1");
    user.run("cancel 1");
    assert!(user.fail("wait 1", "job:taskFailed").contains("199 tasks"));
    assert_eq!(user.run("logs 1.1"), "begun\n");
    assert!(user.run("jobs").contains("finished (cancelled)"));
}

fn output_is_whole_up_to_its_limit(user: &impl User) {
    user.submit("--wait", "seq 100000; head -c 70000000 /dev/zero");
    let (log, numbers) = (user.run("logs 1"), (1..=100_000).map(|k| format!("{k}\n")));
    assert!(log.starts_with(&numbers.collect::<String>()));
    assert_eq!(&log[64 << 20..], "\n[parhive keeps only a task's first 64 MB. Write to a file.]\n");
}

#[test]
fn a_wrong_command_line_has_status_2_and_submits_nothing() {
    let sandbox = Sandbox::new();
    let submissions = ["submit", "submit --array 3-1 true", "submit --timeout 0 true"];
    for line in submissions.into_iter().chain(["wait", "logs 1.x", "invite", "no-such-verb"]) {
        assert_eq!(sandbox.start(line).finish().0.code(), Some(2), "{line}");
    }
    sandbox.fail("submit --priority 1 true", "cluster:unsupported");
    for line in ["pause", "resume", "promote 1", "demote 1", "nodes"] {
        sandbox.fail(&format!("{line} --cluster local"), "cluster:unsupported");
        sandbox.fail(line, "unknownProfile");
    }
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn shells_complete_the_public_commands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.run(&format!("completions {shell}"));
        assert!(script.contains("promote") && !script.contains("job-runner"), "{shell}");
        sandbox.write(shell, script);
    }
    let complete = "source ./bash; COMP_WORDS=(parhive submit --ar); COMP_CWORD=2; \
                    _parhive parhive --ar submit; echo \"${COMPREPLY[@]}\"";
    assert_eq!(result_of(sandbox.command("bash").args(["-c", complete])), "--array\n");
}

#[test]
fn each_installed_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.run("man-pages man1");
    let page = |name: &str| fs::read_to_string(sandbox.path(&format!("man1/{name}.1")));
    for command in fs::read_dir(from_make("PARHIVE_TEST_HOME").join("bin")).unwrap() {
        page(command.unwrap().file_name().to_str().unwrap()).unwrap();
    }
    assert!(page("parhive-node-start").unwrap().contains(r"\-\-workers"));
    assert!(page("startworker").unwrap().contains(r"\-jobmanager"));
    assert!(page("parhive-job-runner").is_err());
}

/// In an example, a comment is a line that the command before it prints.
#[test]
fn the_manuals_examples_print_what_they_say() {
    let read = |page| fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let page = read("command-line.md") + &read("admin-center.md");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (lab, blocks) = (Lab::new(&[2]), blocks.collect::<Vec<_>>());
    assert!(blocks.len() >= 3);
    for block in blocks {
        let mut shell = lab.sandbox.command("bash");
        shell.arg("-ec").arg(format!("PATH=$HOME/bin:$PATH\n{block}"));
        let promised = block.lines().filter_map(|line| line.strip_prefix("# "));
        let promised: String = promised.map(|line| format!("{line}\n")).collect();
        let printed = result_of(&mut shell);
        assert!(!promised.is_empty() && printed.ends_with(&promised), "{block}\n{printed}");
    }
}
