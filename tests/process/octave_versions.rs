//! Octaves that parhive cannot work with, and Octaves that are upgraded beneath it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, from_make, output_of, repository};
use crate::user::{GATED, User, failure_of, until};

fn refusal_of(command: &mut Command) -> String {
    let (status, output) = Running::start(command).finish();
    assert!(!status.success(), "{output}");
    output
}

fn check(sandbox: &Sandbox, octave: PathBuf) -> Command {
    let mut command = sandbox.command(repository().join("scripts/check-octave"));
    command.arg(octave);
    command
}

#[test]
fn an_octave_that_is_too_old_is_refused_with_the_way_to_another() {
    let sandbox = Sandbox::new();
    assert_eq!(output_of(&mut check(&sandbox, from_make("OCTAVE"))), "");
    let old = sandbox.write("octave-cli", "#!/bin/sh\necho 'GNU Octave, version 6.4.0'\n");
    fs::set_permissions(&old, fs::Permissions::from_mode(0o755)).unwrap();
    let output = refusal_of(&mut check(&sandbox, old));
    assert!(output.contains("Octave 6.4.0: it needs 7.3") && output.contains("micromamba create"));
}

#[test]
fn an_octave_that_hides_its_interpreter_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("library.c", "const char *banner = \"GNU Octave (x86_64) version 10.1.0\";");
    sandbox
        .write("main.c", "#include <stdio.h>\nextern char *banner; int main() { puts(banner); }");
    let build = "gcc -shared -fPIC library.c -o liboctinterp.so && \
                 gcc main.c -L. -loctinterp -Wl,-rpath,\"$PWD\" -o octave-cli";
    output_of(sandbox.command("sh").args(["-c", build]));
    let output = refusal_of(&mut check(&sandbox, sandbox.path("octave-cli")));
    assert!(output.contains("Octave 10.1.0: it was built to hide"), "{output}");
}

/// Copies the installed package, lets `change` alter its compiled part, and loads the copy twice.
fn assert_load_is_refused(cause: &str, change: impl FnOnce(PathBuf, &str)) {
    let sandbox = Sandbox::new();
    let copy = "local_packages = pkg('list', 'parhive'); copyfile(local_packages{1}.dir, 'copy');
                [local_packages{1}.dir, local_packages{1}.archprefix] = deal([pwd '/copy']);
                save('packages', 'local_packages'); printf('%s\\n', version, glob('copy/*/*.oct'){1})";
    let output = output_of(sandbox.octave().args(["--eval", copy]));
    let (version, compiled) = output.trim().split_once('\n').unwrap();
    change(sandbox.path(compiled), version);
    let load = "pkg local_list packages
                for k = 1:2, try, pkg load parhive; catch it, disp(it.identifier), disp(it.message), end, end";
    let output = output_of(sandbox.octave().args(["--eval", load]));
    for expected in ["parhive:otherOctave", "Install it again", cause] {
        assert_eq!(output.matches(expected).count(), 2, "{output}");
    }
}

#[test]
fn after_a_major_upgrade_the_package_refuses_to_load() {
    assert_load_is_refused("undefined", |compiled, _| {
        let folder = compiled.parent().unwrap();
        fs::rename(folder, folder.with_file_name("x86_64-pc-linux-gnu-api-v1")).unwrap();
    });
}

#[test]
fn after_a_minor_upgrade_the_package_refuses_to_load() {
    assert_load_is_refused("it was built for", |compiled, version| {
        let (mut bytes, text) = (fs::read(&compiled).unwrap(), format!("{version}\0"));
        for at in 0..bytes.len() {
            if bytes[at..].starts_with(text.as_bytes()) {
                bytes[at + version.len() - 1] = b'9';
            }
        }
        fs::write(compiled, bytes).unwrap();
    });
}

#[test]
fn commands_say_that_a_new_octave_needs_the_package() {
    let lab = Lab::new(&[]);
    lab.sandbox.write("program.m", "disp(1)");
    for line in ["run program.m", "node start", "doctor --cluster local"] {
        let mut command = lab.sandbox.parhive();
        command.env("XDG_CONFIG_HOME", lab.sandbox.path("empty")).args(line.split(' '));
        let output = refusal_of(&mut command);
        assert!(output.contains("Install it, as after each upgrade of Octave"), "{output}");
    }
}

#[test]
fn a_node_whose_octave_is_upgraded_finishes_its_tasks_and_says_why_it_leaves() {
    let (lab, home) = (Lab::new(&[]), from_make("OCTAVE_HOME"));
    let prefix = lab.sandbox.path("prefix");
    symlink(home, &prefix).unwrap();
    let mut command = lab.sandbox.parhive();
    command.env("OCTAVE_HOME", &prefix).args(["node", "start", "--name", "n1", "--workers", "1"]);
    let mut node = Running::start(&mut command);
    node.wait_for("has joined");
    let job = lab.submit("", GATED);
    lab.runs(1);

    fs::remove_file(prefix).unwrap();
    until("the node drains", || lab.node_state("n1") == "draining");
    lab.open_gate();
    assert!(failure_of(node, "node:octaveChanged").contains("Install parhive for the new Octave"));
    lab.wait(job);
}
