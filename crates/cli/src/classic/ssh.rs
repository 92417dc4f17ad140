//! Runs `parhive` on another machine, through the user's own ssh.

use parhive_core::{Context, Error, ErrorId, Result, fail};
use parhive_jobs::ssh::{self, NOT_FOUND, SSH_FAILED};

use super::flags::Invocation;
use super::local;
use crate::installation::executable;
use crate::terminal;

/// Returns the command's output. `input` is for secrets, which a command line would show to others.
pub fn parhive(host: &str, arguments: &[&str], input: &str) -> Result<String> {
    let (folders, words) = (ssh::own_folders(&executable()?), [&["parhive"], arguments].concat());
    let options = ["-oBatchMode=yes", "-oConnectTimeout=5"];
    let mut ssh = ssh::command((host, &options), ["sh", "-c"], &folders, &words)?;
    let output = local::capture(&mut ssh, input).context(
        ErrorId::ClassicNoSsh,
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
            ErrorId::ClassicSshFailed,
            "ssh cannot log in to {host}: {cause}. Make 'ssh {host} true' work without a question, \
             or run this command on that machine."
        ),
        Some(NOT_FOUND) => fail!(
            ErrorId::ClassicNotInstalled,
            "{host} has no parhive on its PATH, in ~/.local/bin{}. Run 'make install' there.",
            folders.replace(':', " or in ")
        ),
        _ => fail!(
            ErrorId::ClassicRemoteFailed,
            "parhive failed on {host} ({}): {cause}. Check that its version is this machine's.",
            output.status
        ),
    }
}

/// Has `host` carry out the call.
pub fn forward(host: &str, call: &Invocation) -> Result<()> {
    call.log_step(format!("Reaching {host} by ssh"));
    parhive(host, &call.remote_arguments(), "").map(terminal::print)
}
