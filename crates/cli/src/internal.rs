//! The processes that parhive starts for itself.

use std::ffi::OsString;
use std::io;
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
    /// Stand for the nodes of one pool on a job manager
    #[command(hide = true)]
    PoolGateway,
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

fn serve_client(serve: impl AsyncFnOnce(Link) -> io::Result<()>) -> Result<io::Result<()>> {
    service::block_on(async { Ok(async { serve(Link::from_parent()?).await }.await) })
}

pub fn run(command: Command) -> Result<()> {
    let served = match command {
        Command::PoolNode => serve_client(parhive_node::serve_local_pool)?,
        Command::PoolGateway => serve_client(parhive_client::serve_as_gateway)?,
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
