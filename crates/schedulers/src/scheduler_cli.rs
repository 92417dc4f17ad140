//! Runs a scheduler's commands, each within a time limit.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use parhive_core::model::Site;
use parhive_core::{Context, Error, ErrorId, Result, fail, units};
use parhive_store::files::in_memory;
use parhive_sys::descriptors::spawn;

use crate::{Dialect, Facts, Sighting, Submittal, dialect};

const USUAL_PATIENCE: Duration = Duration::from_secs(60);
/// What tells of the allocation or the task that this process is in. A new job must not inherit it,
/// and it must not narrow a listing.
const NOT_PASSED: [&str; 13] = [
    "SLURM_",
    "SLURMD_",
    "SQUEUE_",
    "LSB_MCPU_HOSTS",
    "LSB_DJOB_",
    "LSB_JOB",
    "PBS_NODEFILE",
    "PBS_NUM_",
    "PE_HOSTFILE",
    "NSLOTS",
    "NCPUS",
    "PARHIVE_JOB_ID",
    "PARHIVE_TASK_ID",
];
const PASSED: [&str; 3] = ["SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT"];

/// Where one user deals with one scheduler.
pub struct Desk<'a> {
    pub site: &'a Site,
    pub user: &'a str,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

pub(crate) struct Answer {
    pub status: ExitStatus,
    pub output: String,
    pub complaint: String,
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn text_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok();
    String::from_utf8_lossy(&bytes).into()
}

impl Answer {
    fn last_words(&self) -> String {
        let said = if self.complaint.trim().is_empty() { &self.output } else { &self.complaint };
        match said.trim().trim_end_matches('.') {
            "" => format!("it ended with {}", self.status),
            said => said.into(),
        }
    }
}

impl Desk<'_> {
    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        dialect(self.site.kind())
    }

    pub(crate) fn run(&self, words: &[String], input: &[u8]) -> Result<Answer> {
        let program = words.first().map_or("", String::as_str);
        let start = || {
            let [mut given, output, complaint] = [in_memory()?, in_memory()?, in_memory()?];
            given.write_all(input).and_then(|()| given.rewind())?;
            let mut command = Command::new(program);
            for (name, _) in std::env::vars_os() {
                let is_among =
                    |all: &[&str]| all.iter().any(|it| name.to_string_lossy().starts_with(it));
                if is_among(&NOT_PASSED) && !is_among(&PASSED) {
                    command.env_remove(name);
                }
            }
            command.args(words.iter().skip(1)).stdin(Stdio::from(given));
            let child = spawn(command.stdout(output.try_clone()?).stderr(complaint.try_clone()?))?;
            io::Result::Ok((child, output, complaint))
        };
        let (mut child, output, complaint) = start().context(
            ErrorId::SchedulerNoCommand,
            format_args!("{}'s command '{program}' cannot be started", self.site.kind().title()),
            "Run this on a login node, with the scheduler's commands on the PATH, or set the \
             cluster's ClusterHost to one.",
        )?;
        let (began, seconds) = (Instant::now(), self.site.command_seconds);
        let patience =
            if seconds == 0 { USUAL_PATIENCE } else { Duration::from_secs(seconds.into()) };
        loop {
            let ended = child.try_wait().context(ErrorId::System, program, "Try again.")?;
            if let Some(status) = ended {
                return Ok(Answer {
                    status,
                    output: text_of(output),
                    complaint: text_of(complaint),
                });
            } else if (self.is_interrupted)() || began.elapsed() > patience {
                child.kill().and_then(|()| child.wait()).ok();
                if began.elapsed() <= patience {
                    return Err(Error::interrupted());
                }
                fail!(
                    ErrorId::SchedulerTimeout,
                    "{program} has not answered in {}. Try again later, or raise the cluster's \
                     CommandTimeout.",
                    units::duration(patience)
                );
            }
            let pause =
                (began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(20));
            std::thread::sleep(pause);
        }
    }

    /// What it printed. It may fail only with lines that hold one of the `harmless` phrases.
    pub(crate) fn ask(&self, words: &[String], harmless: &[&str]) -> Result<String> {
        let answer = self.run(words, &[])?;
        let mut lines = answer.complaint.lines().filter(|line| !line.trim().is_empty()).peekable();
        let is_excused =
            lines.peek().is_some() && lines.all(|line| harmless.iter().any(|it| line.contains(it)));
        if !answer.status.success() && !is_excused {
            fail!(
                ErrorId::SchedulerFailed,
                "{} has failed: {}. If that lasts, tell the cluster's admins.",
                words[0],
                answer.last_words()
            );
        }
        Ok(answer.output)
    }

    /// Returns the job's id. A command that fails or hangs may have made the job all the same, so
    /// that is looked up by its name, and never sent again.
    pub fn submit(&self, Submittal { name, file, words, script }: &Submittal) -> Result<String> {
        let mut options = File::options();
        let kept = options.write(true).create(true).truncate(true).mode(0o700).open(file);
        kept.and_then(|mut kept| kept.write_all(script)).context(
            ErrorId::StoreFailed,
            format_args!("{} cannot be written", file.display()),
            "Check its disk and permissions.",
        )?;
        let refusal = match self.run(words, script) {
            Ok(answer) if answer.status.success() => {
                match answer.output.lines().rev().find_map(|it| self.dialect().id_in(it.trim())) {
                    Some(id) => return Ok(id.into()),
                    None => format!("it has printed no job id, but: {}", answer.last_words()),
                }
            }
            Ok(answer) => answer.last_words(),
            Err(error) if error.is(ErrorId::SchedulerTimeout) => {
                return self.dialect().find(self, name).ok().flatten().ok_or(error);
            }
            Err(error) => return Err(error),
        };
        if let Ok(Some(id)) = self.dialect().find(self, name) {
            return Ok(id);
        }
        fail!(
            ErrorId::SchedulerRefused,
            "{} has refused the job: {refusal}.\nThe command was: {}\nChange the cluster's \
             SubmitArguments or AdditionalProperties, and submit again.",
            self.site.kind().title(),
            crate::command_line::spell(words)
        )
    }

    pub fn look(&self, ids: &[String]) -> Result<Vec<Sighting>> {
        self.dialect().look(self, ids)
    }

    /// Jobs that have ended meanwhile make some of these commands fail, which does no harm.
    pub fn cancel(&self, ids: &[String]) -> Result<()> {
        let words = self.dialect().cancel_words(self)?;
        ids.chunks(500).try_for_each(|ids| self.run(&[&words, ids].concat(), &[]).map(drop))
    }

    pub fn facts(&self) -> Result<Facts> {
        self.dialect().facts(self)
    }

    pub fn lag(&self) -> Duration {
        self.dialect().lag()
    }
}
