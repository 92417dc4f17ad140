//! Someone at a shell, who drives a cluster with the `parhive` command.

use std::fs;
use std::process::{Command, Output};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, comes_true, command_line, kill};

/// A task that notes each of its runs in the file `runs`, and lasts until there is a file `go`.
pub const GATED: &str = r#"echo "$PARHIVE_JOB_ID.$PARHIVE_TASK_ID $PARHIVE_NODE" >> runs
                           until [ -e go ]; do sleep 0.02; done"#;

#[track_caller]
pub fn until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(Duration::from_secs(120), condition), "timed out waiting until {what}");
}

/// One field of each item of a listing.
pub fn column(listing: &Value, field: &str) -> Value {
    listing.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn process_id(field: &Value) -> u32 {
    field.as_u64().unwrap() as u32
}

/// What a command printed as its result.
#[track_caller]
pub fn result_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The message of a command that must fail with the error `id`.
#[track_caller]
pub fn failure_of(running: Running, id: &str) -> String {
    let (status, output) = running.finish();
    assert!(output.contains(&format!("[parhive:{id}]")), "no {id}, but {status}: {output}");
    assert_eq!(status.code(), Some(1), "{output}");
    output
}

/// Runs `parhive` commands. Each `line` is split into arguments at its spaces.
pub trait User {
    fn sandbox(&self) -> &Sandbox;
    fn bare_command(&self) -> Command;

    fn typed(&self, line: &str) -> Command {
        let mut command = self.bare_command();
        command.args(line.split_whitespace());
        command
    }

    fn start(&self, line: &str) -> Running {
        Running::start(&mut self.typed(line))
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        result_of(&mut self.typed(line))
    }

    #[track_caller]
    fn fail(&self, line: &str, id: &str) -> String {
        failure_of(self.start(line), id)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// The number of a new job that runs `script` in a shell.
    #[track_caller]
    fn submit(&self, options: &str, script: &str) -> u64 {
        let mut command = self.typed(&format!("submit {options} -- sh -c"));
        result_of(command.arg(script)).trim().parse().unwrap()
    }

    /// Waits with a timeout, so that a stuck job fails the test.
    #[track_caller]
    fn wait(&self, jobs: impl std::fmt::Display) {
        self.run(&format!("wait --timeout 120 {jobs}"));
    }

    fn lines_of(&self, file: &str) -> Vec<String> {
        let text = fs::read_to_string(self.sandbox().path(file)).unwrap_or_default();
        text.lines().map(Into::into).collect()
    }

    /// Waits until tasks have noted `count` runs.
    #[track_caller]
    fn runs(&self, count: usize) -> Vec<String> {
        until(&format!("{count} tasks have begun"), || self.lines_of("runs").len() >= count);
        self.lines_of("runs")
    }

    fn open_gate(&self) {
        self.sandbox().write("go", "");
    }

    /// The one process of this sandbox that has `words` in its command line.
    #[track_caller]
    fn process_with(&self, words: &str) -> u32 {
        let mut found = Vec::new();
        // For a moment, a fork looks like its parent.
        until(&format!("one process is '{words}'"), || {
            found = self.sandbox().processes();
            found.retain(|&id| command_line(id).contains(words));
            found.len() == 1
        });
        found[0]
    }
}

/// A user of the local cluster.
impl User for Sandbox {
    fn sandbox(&self) -> &Sandbox {
        self
    }

    fn bare_command(&self) -> Command {
        self.parhive()
    }
}

/// The account that runs the manager.
impl User for Lab {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn bare_command(&self) -> Command {
        let mut command = self.sandbox.parhive();
        command.env("PARHIVE_CLUSTER", "Lab");
        command
    }
}

/// Someone with profiles of their own, as on another machine.
pub struct Guest<'a> {
    pub lab: &'a Lab,
    pub home: &'a str,
}

impl User for Guest<'_> {
    fn sandbox(&self) -> &Sandbox {
        &self.lab.sandbox
    }

    fn bare_command(&self) -> Command {
        let mut command = self.lab.bare_command();
        command.env("PARHIVE_HOME", self.sandbox().path(self.home));
        command
    }
}

impl Lab {
    /// `role` is "user", "node" or "admin".
    pub fn invite<'a>(&'a self, role: &str, name: &'a str) -> Guest<'a> {
        let guest = Guest { lab: self, home: name };
        guest.run(&format!("join {}", self.run(&format!("invite --{role} {name}"))));
        guest
    }

    pub fn signal_node(&self, name: &str, signal: Signal) {
        kill(self.nodes[name].child.id(), signal);
    }

    /// The node's state as the manager lists it, or null if it is not listed.
    pub fn node_state(&self, name: &str) -> Value {
        let nodes = self.json("nodes");
        let node = nodes.as_array().unwrap().iter().find(|node| node["name"] == name);
        node.map_or(Value::Null, |node| node["state"].clone())
    }
}
