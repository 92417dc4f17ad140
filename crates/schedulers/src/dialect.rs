//! What differs from one scheduler to the next, and the terms in which all of them report.

use std::time::Duration;

use parhive_core::Result;

use crate::scheduler_cli::Desk;
use crate::submission::Order;
use crate::submit_options::Wishes;

/// What a scheduler says of one job, or of one element of an array.
#[derive(Clone, Debug, PartialEq)]
// RENAME: ListedJob
pub struct Sighting {
    /// The id that the submit command has printed.
    pub id: String,
    /// Counts from 1. `None` for a whole job.
    pub index: Option<u32>,
    pub name: String,
    // RENAME: state
    pub phase: Phase,
}

/// A job's state in a scheduler. Each text is the scheduler's own reason, and may be empty.
#[derive(Clone, Debug, PartialEq)]
// RENAME: SchedulerState
pub enum Phase {
    Waiting(String),
    Running,
    /// The job stays listed, but will never start.
    // RENAME: Unstartable
    Doomed(String),
    Ended(String),
}

/// What holds for a whole cluster.
#[derive(Clone)]
// RENAME: SchedulerInfo
pub struct Facts {
    /// The cluster's name, which tells it from others that share a home folder.
    pub cluster: String,
    // RENAME: max_array_size
    pub largest_array: u32,
}

impl Facts {
    /// Slurm's and LSF's default, and below the others'.
    // RENAME: DEFAULT_MAX_ARRAY_SIZE
    const USUAL_ARRAY: u32 = 1000;

    pub(crate) fn of(cluster: &str) -> Self {
        Self { cluster: cluster.trim().into(), largest_array: Self::USUAL_ARRAY }
    }
}

pub(crate) trait Dialect: Sync {
    /// The submit command, without the user's own arguments. It reads the script from its input.
    fn submit_words(&self, cli: &Desk, order: &Order, options: &Wishes) -> Result<Vec<String>>;
    /// The default `ResourceTemplate`.
    fn default_template(&self) -> &'static str;
    /// The environment variable that holds an array element's index.
    fn index_variable(&self) -> &'static str;
    /// The id in a line that the submit command has printed.
    fn id_in<'a>(&self, line: &'a str) -> Option<&'a str>;
    /// Asks about all these jobs in one query. Jobs that have ended may be missing, and others may
    /// be listed too.
    fn poll(&self, cli: &Desk, ids: &[String]) -> Result<Vec<Sighting>>;
    fn cancel_words(&self, cli: &Desk) -> Result<Vec<String>>;
    fn info(&self, cli: &Desk) -> Result<Facts>;

    /// The id of the job with this name.
    fn find(&self, cli: &Desk, name: &str) -> Result<Option<String>> {
        Ok(self.poll(cli, &[])?.into_iter().find(|it| it.name == name).map(|it| it.id))
    }

    /// What the scheduler's accounting says of a job that it no longer lists.
    fn accounting_record(&self, _cli: &Desk, _id: &str, _index: Option<u32>) -> Option<String> {
        None
    }

    /// How long a new job may go unlisted.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

/// A job's number is never 0, which some commands take to mean all jobs.
pub(crate) fn is_number(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_digit()) && text.parse::<u64>().is_ok_and(|it| it > 0)
}
