//! The command that starts one MPI rank on each node of an allocation.

use parhive_core::model::SchedulerKind;
use parhive_core::{Error, ErrorId, Result};

use crate::allocation::Allocation;
use crate::{SchedulerCli, command_line};

const OPEN_MPI: [&str; 1] = ["libmpi.so.40"];
/// MPICH, MVAPICH, Intel MPI and Cray's share one binary interface.
const MPICH: [&str; 2] = ["libmpich.so.12", "libmpi.so.12"];

pub struct MpiLauncher {
    pub words: Vec<String>,
    /// The MPI libraries to try. The first that loads is used.
    pub libraries: Vec<String>,
}

pub fn launcher(cli: &SchedulerCli, grant: &Allocation) -> Result<MpiLauncher> {
    let mut words = command_line::split("MpiLauncher", &cli.site.mpi_launcher)?;
    if words.is_empty() {
        words.push("mpiexec".into());
    }
    let version = cli.run(&command_line::of([&words[0], "--version"]), &[]).map_err(|error| {
        let message = format!(
            "the cluster's Transport is 'mpi', and '{}' is not on the PATH of the job. Load MPI in \
             the SetupLines, name its launcher in MpiLauncher, or set Transport to 'tcp'.",
            words[0]
        );
        if error.is(ErrorId::SchedulerNoCommand) {
            Error::new(ErrorId::MpiMissing, message)
        } else {
            error
        }
    })?;
    let (version, count) = (version.stdout + &version.stderr, grant.hosts.len().to_string());
    let (options, libraries) = if version.starts_with("slurm") && grant.kind == SchedulerKind::Slurm
    {
        (
            [grant.step_options(), command_line::of(["--kill-on-bad-exit=1"])].concat(),
            [&MPICH[..], &OPEN_MPI].concat(),
        )
    } else if version.contains("Open MPI") || version.contains("OpenRTE") {
        (
            command_line::of(["-n", &count, "--map-by", "ppr:1:node", "--bind-to", "none"]),
            OPEN_MPI.into(),
        )
    } else {
        (command_line::of(["-n", &count, "-ppn", "1"]), MPICH.into())
    };
    words.extend(options);
    let libraries = match cli.site.mpi_library.as_str() {
        "" => libraries.into_iter().map(String::from).collect(),
        chosen => vec![chosen.into()],
    };
    Ok(MpiLauncher { words, libraries })
}
