//! The package as it is installed for another Octave or processor.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::sandbox::{Running, Sandbox, from_make};

pub struct OtherBuild {
    home: PathBuf,
    octave: PathBuf,
}

impl OtherBuild {
    /// The script that has built it has set `PARHIVE_TEST_<NAME>_HOME` and `PARHIVE_TEST_<NAME>_OCTAVE`.
    pub fn named(name: &str) -> Self {
        let setting = |what| from_make(&format!("PARHIVE_TEST_{}_{what}", name.to_uppercase()));
        Self { home: setting("HOME"), octave: setting("OCTAVE") }
    }

    fn command(&self, sandbox: &Sandbox, program: impl AsRef<OsStr>) -> Command {
        let mut command = sandbox.command(program);
        command.env("HOME", &self.home).env("OCTAVE", &self.octave);
        command.env("OCTAVE_HOME", self.octave.ancestors().nth(2).unwrap());
        command
    }

    pub fn octave(&self, sandbox: &Sandbox) -> Command {
        let mut octave = self.command(sandbox, &self.octave);
        octave.args(["--norc", "--no-history", "--quiet"]);
        octave
    }

    /// Starts `parhive` with the words of `line`, and waits until it prints `ready`.
    pub fn start_service(&self, sandbox: &Sandbox, line: &str, ready: &str) -> Running {
        let mut command = self.command(sandbox, self.home.join("bin/parhive"));
        let mut service = Running::start(command.args(line.split(' ')));
        service.wait_for(ready);
        service
    }
}
