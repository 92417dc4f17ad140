//! `parhive doctor`

use std::ffi::OsString;
use std::process::{Command, Stdio};

use parhive_client::doctor::{FIRST_STATUS, Report, WORKING_STAGES};
use parhive_client::profiles::Profiles;
use parhive_core::{Error, Result};

use crate::selection::Selection;
use crate::terminal::Terminal;

/// The arguments travel in the environment, so that they stay text.
const STAGES: &str = r#"pkg load parhive; warning ("off", "backtrace");
options = ostrsplit (getenv ("PARHIVE_DOCTOR_OPTIONS"), " ");
exit (__parhive__ ("doctor", parcluster (getenv ("PARHIVE_DOCTOR_PROFILE")), options{:}));"#;

/// Check a cluster stage by stage, up to a job, a pool and an spmd block on every free worker
#[derive(clap::Args)]
pub struct Arguments {
    /// The cluster's profile [default: the only job manager, or local if there is none]
    #[arg(long, short, env = "PARHIVE_CLUSTER", value_name = "PROFILE")]
    cluster: Option<String>,
    /// How many workers it should have [default: as many as it lists]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
    workers: Option<i32>,
    /// How long the job and the pool may each take
    #[arg(long, default_value_t = 30, value_name = "SECONDS", value_parser = clap::value_parser!(i32).range(1..))]
    timeout: i32,
    /// The Octave that is their client
    #[arg(long, env = "OCTAVE", default_value = "octave")]
    octave: OsString,
}

pub fn run(Arguments { cluster, workers, timeout, octave }: Arguments) -> Result<()> {
    let (selection, mut report) = (Selection { cluster, storage: None }, Report::new(&Terminal));
    let is_local = selection.is_local()
        && (selection.cluster.is_some() || Profiles::of_user()?.names().is_empty());
    let profile = if is_local { None } else { Some(selection.profile()?) };
    if let Some(profile) = &profile
        && !report.check_network(&selection.manager()?, &profile.access())?
    {
        return report.conclude();
    }
    let workers = workers.map(|count| format!(" NumWorkers {count}")).unwrap_or_default();
    let status = Command::new(&octave)
        .args(["--no-gui", "--quiet", "--no-history", "--eval", STAGES])
        .env("PARHIVE_DOCTOR_PROFILE", profile.map_or("local".into(), |it| it.name))
        .env("PARHIVE_DOCTOR_OPTIONS", format!("Timeout {timeout}{workers}"))
        .stdin(Stdio::null())
        .status();
    match status.map(|it| it.code().map(|code| code - FIRST_STATUS)) {
        Ok(Some(bits @ 0..8)) => {
            let failed =
                WORKING_STAGES.into_iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
            report.failed.extend(failed.map(|(_, stage)| stage));
        }
        _ => {
            let message = format!(
                "'{}' cannot run with the parhive package here. Install both, or name another with --octave.",
                octave.display()
            );
            report.add(WORKING_STAGES[0], Err(Error::new("run:noOctave", message)))?;
        }
    }
    report.conclude()
}
