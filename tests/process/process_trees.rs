//! However a task ends, all that it started ends too, and nothing else does.

use rustix::process::Signal;

use crate::lab::Lab;
use crate::sandbox::{Sandbox, kill};
use crate::user::{User, until};

/// A child, one in a session of its own, a daemon, and the shell. Only SIGKILL ends them.
const TREE: &str = r#"trap '' TERM HUP INT
    stay='echo $$ >> tree$PARHIVE_JOB_ID; exec sleep 1000'
    sh -c "$stay" &
    setsid sh -c "$stay" &
    (setsid sh -c 'sh -c "$0" &' "$stay" &)
    echo $$ >> tree$PARHIVE_JOB_ID
    until [ -e end$PARHIVE_JOB_ID ]; do sleep 0.02; done"#;

struct Tree<'a> {
    sandbox: &'a Sandbox,
    job: u64,
}

impl<'a> Tree<'a> {
    fn grow(user: &'a impl User) -> Self {
        let tree = Self { sandbox: user.sandbox(), job: user.submit("--retries 0", TREE) };
        until("the tree has grown", || tree.living() == 4);
        tree
    }

    fn living(&self) -> usize {
        let (noted, all) =
            (self.sandbox.lines_of(&format!("tree{}", self.job)), self.sandbox.processes());
        noted.iter().filter(|id| all.contains(&id.parse().unwrap())).count()
    }

    #[track_caller]
    fn dies(&self) {
        until("the tree has gone", || self.living() == 0);
    }
}

fn each_ending_takes_the_tree(user: &impl User) {
    for (verb, task) in [("cancel", ""), ("cancel", ".1"), ("delete", ""), ("delete", ".1")] {
        let tree = Tree::grow(user);
        user.run(&format!("{verb} {}{task}", tree.job));
        tree.dies();
    }
    assert_eq!(user.json("tasks 1")[0]["error"]["identifier"], "parhive:task:cancelled");

    let tree = Tree::grow(user);
    user.sandbox().write(&format!("end{}", tree.job), "");
    user.wait(tree.job);
    assert_eq!(tree.living(), 0);

    let tree = Tree::grow(user);
    kill(user.process_with("command-template"), Signal::KILL);
    tree.dies();
    user.fail(&format!("wait {}", tree.job), "job:taskFailed");

    // On a busy machine, the time may be up before the whole tree is there.
    let tree = Tree { sandbox: user.sandbox(), job: user.submit("--timeout 0.5", TREE) };
    assert!(
        user.fail(&format!("wait {}", tree.job), "job:taskFailed").contains("Timeout of 0.5 s")
    );
    assert_eq!(tree.living(), 0);
}

#[test]
fn on_a_node() {
    each_ending_takes_the_tree(&Lab::new(&[1]));
}

#[test]
fn on_the_local_cluster() {
    each_ending_takes_the_tree(&Sandbox::new());
}

#[test]
fn a_neighbours_daemon_is_spared() {
    let lab = Lab::new(&[2]);
    let (spared, cancelled) = (Tree::grow(&lab), Tree::grow(&lab));
    lab.run(&format!("cancel {}", cancelled.job));
    cancelled.dies();
    lab.wait(lab.submit("", "true"));
    assert_eq!(spared.living(), 4);
}

#[test]
fn no_process_outlives_its_node() {
    for signal in [Signal::KILL, Signal::TERM, Signal::HUP] {
        let lab = Lab::new(&[1]);
        Tree::grow(&lab);
        lab.signal_node("n1", signal);
        let manager = lab.manager.as_ref().unwrap().child.id();
        until("only the manager is left", || lab.sandbox.processes() == [manager]);
    }
}

#[test]
fn no_process_outlives_its_runner() {
    let sandbox = Sandbox::new();
    Tree::grow(&sandbox);
    kill(sandbox.process_with("job-runner"), Signal::KILL);
    until("nothing is left", || sandbox.processes().is_empty());
}
