//! Starts the runner of a job folder on this machine.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use parhive_core::{Context, ErrorId, Result, fail};
use parhive_interp::host::Installation;
use parhive_store::Process;
use parhive_store::folder::JobFolder;
use parhive_sys::descriptors::spawn;

/// A runner that waits until this is released or dropped. It then runs the job if the submission
/// names it. So a job is never submitted without a process to run it.
pub struct HeldRunner {
    pub process: Process,
    child: Child,
}

/// The runner is the client's child, so it has the client's allocation of cores and memory.
pub fn launch(installation: &Installation, storage: &Path, job: &JobFolder) -> Result<HeldRunner> {
    let start = || {
        let log = File::options().create(true).append(true).open(job.runner_log())?;
        let mut command = Command::new(&installation.executable);
        command.arg("job-runner").arg(storage).arg(job.progress.id.to_string());
        command.arg("--").args(&installation.fork_server_command);
        spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log))
    };
    let what = format!("{} cannot be started", installation.executable.display());
    let advice = "Reinstall the package, or check the limits on processes and files (ulimit -a).";
    let mut child = start().context(ErrorId::JobLaunchFailed, &what, advice)?;
    if child.stdout.take().is_none_or(|mut ready| ready.read_exact(&mut [0]).is_err()) {
        child.wait().ok();
        let cause = std::fs::read_to_string(job.runner_log()).unwrap_or_default();
        fail!(ErrorId::JobLaunchFailed, "{what}: {}", cause.lines().last().unwrap_or(advice));
    }
    Ok(HeldRunner { process: Process::with_id(child.id()), child })
}

impl HeldRunner {
    /// Lets the runner go on. The caller must reap the child once it has exited.
    pub fn release(mut self) -> Child {
        self.child.stdin = None;
        self.child
    }
}
