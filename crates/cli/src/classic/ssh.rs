//! Runs `parhive` on another machine, through the user's own ssh.

use std::path::{Path, PathBuf};
use std::process::Command;

use parhive_core::{Context, Error, Result, fail};

use super::flags::Call;
use super::local;
use crate::selection::executable;
use crate::terminal;

/// A shell that ssh starts reads no profile, so its PATH seldom has what `make install` put in
/// place. The first argument holds more folders to try. The user's shell may be csh, hence `sh`.
const LAUNCH: &str = r#"PATH="$PATH:$HOME/.local/bin$1"; shift; exec parhive "$@""#;
const SSH_FAILED: i32 = 255;
const NOT_FOUND: i32 = 127;

/// Where parhive and Octave are here, each after a colon: a cluster's machines tend to be alike.
fn own_folders() -> Result<String> {
    let octave = PathBuf::from(std::env::var_os("OCTAVE").unwrap_or_else(|| "octave".into()));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let octave = std::env::split_paths(&path).map(|it| it.join(&octave)).find(|it| it.is_file());
    let programs = [Some(executable()?), octave].into_iter().flatten();
    let folder = |program: &Path| Some(format!(":{}", program.parent()?.to_str()?));
    Ok(programs.filter(|it| it.is_absolute()).filter_map(|it| folder(&it)).collect())
}

/// What it printed. `input` is for secrets, which a command line would show to other users.
pub fn parhive(host: &str, arguments: &[&str], input: &str) -> Result<String> {
    let folders = own_folders()?;
    let words = ["sh", "-c", LAUNCH, "sh", &folders].into_iter().chain(arguments.iter().copied());
    let line = shlex::try_join(words).context("usage", "a flag cannot be sent", "Retype it.")?;
    let mut ssh = Command::new("ssh");
    ssh.args(["-T", "-oBatchMode=yes", "-oConnectTimeout=5", "-oServerAliveInterval=10"]);
    ssh.args(["--", host, &line]);
    let output = local::capture(&mut ssh, input).context(
        "classic:noSsh",
        format_args!("ssh, which is needed to reach {host}, cannot be started"),
        "Install OpenSSH's client, or run this command on that machine.",
    )?;
    if let Some(outcome) = local::outcome(&output) {
        return outcome.map_err(|it| Error { message: format!("on {host}, {it}"), ..it });
    }
    let cause = String::from_utf8_lossy(&output.stderr);
    let cause = cause.trim_end().trim_end_matches('.');
    match output.status.code() {
        Some(SSH_FAILED) => fail!(
            "classic:sshFailed",
            "ssh cannot log in to {host}: {cause}. Make 'ssh {host} true' work without a question, \
             or run this command on that machine."
        ),
        Some(NOT_FOUND) => fail!(
            "classic:notInstalled",
            "{host} has no parhive on its PATH, in ~/.local/bin{}. Run 'make install' there.",
            folders.replace(':', " or in ")
        ),
        _ => fail!(
            "classic:remoteFailed",
            "parhive failed on {host} ({}): {cause}. Check that its version is this machine's.",
            output.status
        ),
    }
}

/// Has `host` carry out the call.
pub fn forward(host: &str, call: &Call) -> Result<()> {
    call.tell(format!("Reaching {host} by ssh"));
    parhive(host, &call.repeated(), "").map(terminal::print)
}
