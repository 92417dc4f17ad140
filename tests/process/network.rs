//! Machines on a switch of their own, which has no way out. Each has its own name, address,
//! processes, /tmp and sshd, and the user ada, who may log in to all. They share only what is
//! installed.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use crate::prerequisites::{path_with_sbin, require_virtual_network};
use crate::sandbox::{
    LOAD, Running, Sandbox, all_processes, from_make, kill, output_of, repository,
};
use crate::user::User;

const HOME: &str = "/tmp/ada";

pub struct Network {
    names: &'static [&'static str],
    switch: Running,
    sandbox: Sandbox,
}

/// Dropping it ends all its processes.
pub struct Machine<'a> {
    network: &'a Network,
    name: &'static str,
    first_process: u32,
    boot_script: Running,
}

/// The laptop has joined the job manager Lab, which runs on the head.
pub struct Cluster<'a> {
    pub laptop: Machine<'a>,
    pub head: Machine<'a>,
    pub nodes: [Machine<'a>; 2],
}

fn address(index: usize) -> String {
    format!("192.0.2.{}", index + 1)
}

fn path() -> String {
    format!("{}/bin:{}", from_make("PARHIVE_TEST_HOME").display(), path_with_sbin())
}

impl Network {
    /// Each machine can resolve all these names, whether or not they are booted.
    pub fn new(names: &'static [&'static str]) -> Self {
        require_virtual_network();
        let sandbox = Sandbox::new();
        let hosts = names.iter().enumerate().map(|(k, name)| format!("{} {name}\n", address(k)));
        sandbox.write("hosts", format!("127.0.0.1 localhost\n{}", hosts.collect::<String>()));
        output_of(sandbox.command("ssh-keygen").args(["-t", "ed25519", "-N", "", "-f", "key"]));
        let script = "ip link add name switch up type bridge mcast_snooping 0 && echo switching && \
                      exec sleep infinity";
        let mut unshare = sandbox.command("unshare");
        unshare.env("PATH", path()).args(["-r", "--net", "sh", "-c", script]);
        let mut switch = Running::start(&mut unshare);
        switch.wait_for("switching");
        Self { names, switch, sandbox }
    }

    pub fn of_cluster() -> Self {
        Self::new(&["laptop", "head", "n1", "n2"])
    }

    pub fn boot_cluster(&self, workers: [u32; 2], manager_options: &str) -> Cluster<'_> {
        let [laptop, head, first, second] = [0, 1, 2, 3].map(|k| self.boot(self.names[k]));
        head.run(&format!("manager start --name Lab --listen 0.0.0.0 --detach {manager_options}"));
        laptop.run(&format!("join {}", head.run("invite --user ada")));
        for (node, count) in [&first, &second].into_iter().zip(workers) {
            node.run(&format!("join --workers {count} {}", head.run("invite --node")));
        }
        Cluster { laptop, head, nodes: [first, second] }
    }

    /// Runs a command as root of the switch's user namespace, which owns every machine.
    fn root(&self) -> Command {
        let mut command = self.sandbox.command("nsenter");
        command.env("PATH", path()).args(["--user", "--net", "--preserve-credentials", "--target"]);
        command.arg(self.switch.child.id().to_string());
        command
    }

    pub fn boot(&self, name: &'static str) -> Machine<'_> {
        let index = self.names.iter().position(|it| *it == name).unwrap();
        let mut command = self.root();
        command.args(["unshare", "--net", "--mount", "--uts", "--pid", "--kill-child"]);
        command.arg(repository().join("tests/process/boot.sh"));
        command.args([name, &address(index), &self.switch.child.id().to_string()]);
        let mut boot_script =
            Running::start(command.arg(repository()).arg(from_make("OCTAVE_HOME")));
        boot_script.wait_for("Server listening");
        let id =
            boot_script.output().lines().find_map(|it| it.strip_prefix("process ")?.parse().ok());
        Machine { network: self, name, first_process: id.unwrap(), boot_script }
    }
}

impl Machine<'_> {
    /// A command that ada runs in her home folder, with discovery on.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.network.root();
        command.env_remove("PARHIVE_HOME").env_remove("PARHIVE_DISCOVERY").env_remove("TMPDIR");
        command.env("HOME", HOME).env("USER", "ada").env("LOGNAME", "ada");
        command.env_remove("SSH_AUTH_SOCK");
        command.args(["nsenter", "--user", "--net", "--mount", "--uts", "--pid"]);
        command.args(["--preserve-credentials", "--target"]);
        command.arg(self.first_process.to_string()).args(["env", "--chdir", HOME]).arg(program);
        command
    }

    pub fn shell(&self, script: &str) -> Running {
        Running::start(self.command("sh").args(["-ec", script]))
    }

    /// What Octave prints, with the package loaded.
    #[track_caller]
    pub fn eval(&self, code: &str) -> String {
        self.start_octave(code).succeed()
    }

    pub fn start_octave(&self, code: &str) -> Running {
        let mut octave = self.command(from_make("OCTAVE"));
        octave.args(["--norc", "--no-history", "--quiet", "--eval"]);
        Running::start(octave.arg(format!("{LOAD} {code}")))
    }

    /// A file in ada's home folder, as the test sees it.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{HOME}/{name}", self.first_process).into()
    }

    /// The command lines that ssh has brought here.
    pub fn logins(&self) -> String {
        fs::read_to_string(self.path("logins")).unwrap_or_default()
    }

    pub fn bytes_received(&self) -> u64 {
        let devices = fs::read_to_string(format!("/proc/{}/net/dev", self.first_process)).unwrap();
        devices.split("eth0:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Isolated machines reach only those that are not.
    pub fn isolate(&self) {
        let words =
            ["ip", "link", "set", "dev", self.name, "type", "bridge_slave", "isolated", "on"];
        output_of(self.network.root().args(words));
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The machine's processes apart from sshd, by their ids in the test's own PID namespace.
    pub fn processes(&self) -> Vec<u32> {
        let space = |id: u32| fs::read_link(format!("/proc/{id}/ns/pid")).ok();
        let is_alive = |id: u32| fs::read_link(format!("/proc/{id}/exe")).is_ok();
        let own = space(self.first_process);
        let mut found = all_processes();
        found.retain(|&id| id != self.first_process && space(id) == own && is_alive(id));
        found
    }

    /// Runs a script as the machine's root.
    #[track_caller]
    pub fn as_root(&self, script: &str) -> String {
        let mut command = self.network.root();
        command.args(["nsenter", "--net", "--mount", "--pid", "--target"]);
        output_of(command.arg(self.first_process.to_string()).args(["sh", "-ec", script]))
    }

    pub fn address(&self) -> String {
        address(self.network.names.iter().position(|it| *it == self.name).unwrap())
    }

    /// Plugs or pulls its cable.
    pub fn connect(&self, is_plugged: bool) {
        let state = if is_plugged { "up" } else { "down" };
        output_of(self.network.root().args(["ip", "link", "set", "dev", self.name, state]));
    }
}

impl User for Machine<'_> {
    fn sandbox(&self) -> &Sandbox {
        &self.network.sandbox
    }

    fn bare_command(&self) -> Command {
        self.command("parhive")
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        kill(self.first_process, Signal::KILL);
        self.boot_script.child.wait().ok();
    }
}
