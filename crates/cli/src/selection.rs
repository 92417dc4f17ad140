//! The arguments that many commands share: which cluster, and which job or task.

use std::ffi::OsString;
use std::path::PathBuf;

use parhive_client::cluster::Cluster;
use parhive_client::profiles::{Profile, Profiles, local_name};
use parhive_client::{Installation, folders};
use parhive_core::{Context, Result, fail, units};
use parhive_wire::message::cluster::Target;

use crate::terminal::Terminal;

const SERVE: &str = "pkg load parhive; __parhive__ ('serve')";

#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// The cluster's profile [default: local, or the only job manager where one is needed]
    #[arg(long, short, env = "PARHIVE_CLUSTER", value_name = "PROFILE")]
    pub cluster: Option<String>,
    /// A JobStorageLocation of the local profile, other than the default one
    #[arg(long, value_name = "FOLDER")]
    pub storage: Option<PathBuf>,
}

pub fn executable() -> Result<PathBuf> {
    std::env::current_exe().context(
        "system",
        "parhive cannot find itself",
        "Check that /proc is mounted.",
    )
}

/// The command that makes a template of `octave`.
pub fn template(octave: OsString) -> Vec<OsString> {
    let options = ["--no-window-system", "--norc", "--no-history", "--no-line-editing", "--quiet"];
    [octave]
        .into_iter()
        .chain(options.into_iter().chain(["--eval", SERVE]).map(Into::into))
        .collect()
}

impl Selection {
    pub fn is_local(&self) -> bool {
        self.cluster.as_deref().is_none_or(|name| local_name(name).is_some())
    }

    /// For a command that any cluster can serve.
    pub fn open(&self) -> Result<Cluster> {
        if !self.is_local() {
            return self.manager();
        }
        let storage =
            self.storage.as_deref().map_or_else(folders::local_storage, folders::absolute)?;
        // The command line submits no Octave task.
        let installation = Installation { executable: executable()?, template: Vec::new() };
        Ok(Cluster::folders(storage, installation, &Terminal))
    }

    pub fn manager(&self) -> Result<Cluster> {
        Ok(Cluster::manager(self.profile()?.access(), &Terminal))
    }

    pub fn profile(&self) -> Result<Profile> {
        if self.storage.is_some() {
            fail!("usage", "a job manager stores its jobs itself. Leave out --storage.");
        }
        let profiles = Profiles::of_user()?;
        match (&self.cluster, &profiles.names()[..]) {
            (Some(name), _) if !self.is_local() => profiles.named(name),
            (Some(name), _) => fail!(
                "cluster:unsupported",
                "this command needs a job manager, and '{name}' is this machine's own cluster. Name \
                 one with --cluster."
            ),
            (None, [only]) => profiles.named(only),
            (None, []) => fail!(
                "unknownProfile",
                "this user knows no job manager. Start one with 'parhive manager start', or get a \
                 ticket from an admin and run: parhive join TICKET"
            ),
            (None, several) => {
                fail!("usage", "name one of {} with --cluster.", units::quoted_list(several))
            }
        }
    }
}

/// `JOB` or `JOB.TASK`
pub fn parse_target(text: &str) -> std::result::Result<Target, &'static str> {
    let (job, task) = text.split_once('.').map_or((text, None), |(job, task)| (job, Some(task)));
    let parsed =
        job.parse().and_then(|job| Ok(Target { job, task: task.map(str::parse).transpose()? }));
    parsed.map_err(|_| "give a job's number, as in 12, or a task's, as in 12.3")
}
