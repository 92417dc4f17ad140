//! Batch schedulers, one file each: how to submit, poll and cancel, what an allocation has been
//! granted, and how to start a process on each of its nodes.

pub mod allocation;
pub mod command_line;
pub mod diagnosis;
mod generic;
mod grid_engine;
mod lsf;
pub mod mpi;
mod pbs;
mod scheduler_cli;
mod script;
mod slurm;
mod submission;
pub mod submit_options;

use std::time::Duration;

use parhive_core::Result;
use parhive_core::model::SchedulerKind;
pub use scheduler_cli::{Desk, find_program};
pub use script::Script;
pub use submission::{Array, Order, Shape, Submittal};
use submit_options::Wishes;

/// What a scheduler says of one job, or of one element of an array.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// As the submission returned it.
    pub id: String,
    /// Counts from 1. `None` for a whole job.
    pub index: Option<u32>,
    pub name: String,
    pub phase: Phase,
}

/// Each text is in the scheduler's own words, and may be empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Waiting(String),
    Running,
    /// It stays listed, and will never start.
    Doomed(String),
    Ended(String),
}

/// What holds for a whole cluster.
#[derive(Clone)]
pub struct Facts {
    /// Tells it from others that share a home folder.
    pub cluster: String,
    pub largest_array: u32,
}

impl Facts {
    /// Slurm's and LSF's default, and below the others'.
    const USUAL_ARRAY: u32 = 1000;

    fn of(cluster: &str) -> Self {
        Self { cluster: cluster.trim().into(), largest_array: Self::USUAL_ARRAY }
    }
}

trait Dialect: Sync {
    /// The submit command, but for the user's own arguments. It reads the script from its input.
    fn submit_words(&self, desk: &Desk, order: &Order, wishes: &Wishes) -> Result<Vec<String>>;
    fn usual_template(&self) -> &'static str;
    fn index_variable(&self) -> &'static str;
    /// The id in a line that the submit command has printed.
    fn id_in<'a>(&self, line: &'a str) -> Option<&'a str>;
    /// One query for all. What has ended may be left out, and others may be listed too.
    fn look(&self, desk: &Desk, ids: &[String]) -> Result<Vec<Sighting>>;
    fn cancel_words(&self, desk: &Desk) -> Result<Vec<String>>;
    fn facts(&self, desk: &Desk) -> Result<Facts>;

    fn find(&self, desk: &Desk, name: &str) -> Result<Option<String>> {
        Ok(self.look(desk, &[])?.into_iter().find(|it| it.name == name).map(|it| it.id))
    }

    /// What its accounts say of a job that it lists no more.
    fn autopsy(&self, _desk: &Desk, _id: &str, _index: Option<u32>) -> Option<String> {
        None
    }

    /// How long a new job may go unlisted.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

fn dialect(kind: SchedulerKind) -> &'static dyn Dialect {
    match kind {
        SchedulerKind::Slurm => &slurm::Slurm,
        SchedulerKind::Lsf => &lsf::Lsf,
        SchedulerKind::PbsPro => &pbs::Pbs::Pro,
        SchedulerKind::Torque => &pbs::Pbs::Torque,
        SchedulerKind::GridEngine => &grid_engine::GridEngine,
        SchedulerKind::Generic | SchedulerKind::Allocation => &generic::Generic,
    }
}

pub fn usual_template(kind: SchedulerKind) -> &'static str {
    dialect(kind).usual_template()
}

/// The schedulers whose commands are on the path, the likeliest first. Some come with imitations of
/// others' commands.
pub fn detect(desk: &Desk) -> Vec<SchedulerKind> {
    let has = |program| find_program(program).is_some();
    let with_qsub = || match () {
        () if has("qconf") => SchedulerKind::GridEngine,
        () if pbs::is_pro(desk) => SchedulerKind::PbsPro,
        () => SchedulerKind::Torque,
    };
    let slurm = has("sbatch").then_some(SchedulerKind::Slurm);
    let lsf = has("bsub").then_some(SchedulerKind::Lsf);
    [slurm, lsf, has("qsub").then(with_qsub)].into_iter().flatten().collect()
}

/// A job's number is never 0, which some commands take to mean all jobs.
fn is_number(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_digit()) && text.parse::<u64>().is_ok_and(|it| it > 0)
}
