//! The processes that parhive starts for itself.

use std::ffi::OsString;
use std::path::PathBuf;

use parhive_core::model::JobId;
use parhive_core::{Context, Result};
use parhive_node::Programs;
use parhive_store::files::as_bytes;
use parhive_wire::Link;

use crate::selection::executable;
use crate::service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch the workers of one local pool
    #[command(hide = true)]
    PoolNode,
    /// Run one job of a JobStorageLocation
    #[command(hide = true)]
    JobRunner {
        storage: PathBuf,
        job: JobId,
        #[arg(last = true)]
        octave: Vec<OsString>,
    },
    /// Start and watch a node's commands
    #[command(name = "command-template", hide = true)]
    Template,
}

pub fn programs(octave: &[OsString]) -> Result<Programs> {
    let commands = vec![as_bytes(executable()?), "command-template".into()];
    Ok(Programs { octave: octave.iter().map(as_bytes).collect(), commands })
}

pub fn run(command: Command) -> Result<()> {
    let served = match command {
        Command::PoolNode => Link::from_parent().and_then(parhive_node::supervise),
        Command::Template => parhive_worker::serve_commands(),
        Command::JobRunner { storage, job, octave } => {
            service::close_inherited_files();
            // The job outlives its client's terminal.
            rustix::process::setsid().ok();
            std::env::set_current_dir("/").ok();
            return service::block_on(parhive_node::run_job_folder(
                &storage,
                job,
                programs(&octave)?,
            ));
        }
    };
    served.context(
        "node:failed",
        "a helper process failed",
        "Only parhive itself starts this command.",
    )
}
