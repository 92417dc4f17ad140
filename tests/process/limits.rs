//! Input past a stated limit is refused, by a process that has little memory and CPU time.

use std::fs::File;
use std::net::TcpStream;

use crate::sandbox::{LOAD, Running, Sandbox, from_make, output_of};
use crate::user::{User, failure_of};

const CAPS: [&str; 3] = ["prlimit", "--data=1000000000", "--cpu=60"];

struct Capped(Sandbox);

impl User for Capped {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    fn bare_command(&self) -> std::process::Command {
        let mut command = self.0.command("env");
        command.args(CAPS).arg(from_make("PARHIVE_TEST_HOME").join("bin/parhive"));
        command
    }
}

#[test]
fn too_many_tasks_and_files_that_are_too_large_are_refused() {
    let user = Capped(Sandbox::new());
    let (status, output) = user.start("submit --array 1-4000001 true").finish();
    assert!(status.code() == Some(2) && output.contains("4000000"), "{output}");
    for name in ["huge", "state/profiles/huge.toml"] {
        File::create(user.0.write(name, "")).unwrap().set_len(17 << 30).unwrap();
    }
    assert!(user.fail("submit --attach huge true", "job:tooManyFiles").contains("16.0 GB"));
    assert!(user.fail("jobs --cluster huge", "profile:unreadable").contains("1 MB"));
    user.0.write("state/profiles/deep.toml", format!("a = {}", "[".repeat(100_000)));
    failure_of(user.start("jobs --cluster deep"), "profile:unreadable");
}

#[test]
fn a_value_that_is_nested_too_deeply_is_refused() {
    let sandbox = Sandbox::new();
    let code = "x = 1; for k = 1:2001, x = {x}; end
                try, batch(@numel, 1, {x}); catch e, disp(e.identifier), disp(e.message), end";
    let mut octave = sandbox.octave_under(&CAPS);
    octave.env("OPENBLAS_NUM_THREADS", "1").arg("--eval").arg(format!("{LOAD} {code}"));
    let output = output_of(&mut octave);
    assert!(output.starts_with("parhive:cannotSend") && output.contains("2000 levels"), "{output}");
}

#[test]
fn silent_connections_do_not_shut_out_the_admin_center() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.command("prlimit");
    server.arg("--nofile=320").arg(from_make("PARHIVE_TEST_HOME").join("bin/parhive"));
    let mut server = Running::start(server.args(["admin", "--foreground"]));
    server.wait_for("listens at");
    let url = sandbox.run("admin --print-url");
    let address = url.split('/').nth(2).unwrap();
    let _silent: Vec<_> = (0..400).map(|_| TcpStream::connect(address).unwrap()).collect();
    let mut curl = sandbox.command("curl");
    output_of(curl.args([
        "-sf",
        "-m",
        "100",
        "--noproxy",
        "*",
        &format!("http://{address}/healthz"),
    ]));
}
