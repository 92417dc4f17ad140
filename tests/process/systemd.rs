//! The installed units' commands, started and signalled as systemd would.

use std::fs;

use rustix::process::Signal;

use crate::sandbox::{Running, Sandbox, from_make, kill};
use crate::user::{GATED, User};

fn start(sandbox: &Sandbox, service: &str, options: &str, announcement: &str) -> Running {
    let file = from_make("PARHIVE_TEST_HOME").join(format!("units/parhive-{service}@.service"));
    let unit = fs::read_to_string(file).unwrap().replace("%i", "Lab");
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let mut shell = sandbox.command("sh");
    shell.env("OPTIONS", options).arg("-c").arg(format!("exec {line}"));
    let mut service = Running::start(&mut shell);
    service.wait_for(announcement);
    service
}

/// systemd would restart a service that exits with any other status.
#[test]
fn the_units_run_a_job_and_stop_with_success() {
    let sandbox = Sandbox::new();
    let manager = start(&sandbox, "manager", "--listen 127.0.0.1:0", "listens at");
    let mut node = start(&sandbox, "node", "--workers 1", "has joined");
    let job = sandbox.submit("-c Lab", GATED);
    sandbox.runs(1);
    kill(node.child.id(), Signal::USR1);
    node.wait_for("once the running tasks have ended");
    sandbox.open_gate();
    node.succeed();
    sandbox.wait(format!("-c Lab {job}"));
    kill(manager.child.id(), Signal::TERM);
    manager.succeed();
}
