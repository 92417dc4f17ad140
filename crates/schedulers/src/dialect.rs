//! What differs from one scheduler to the next, and the terms in which all of them report.

use std::time::Duration;

use parhive_core::Result;

use crate::scheduler_cli::Desk;
use crate::submission::Order;
use crate::submit_options::Wishes;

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

    pub(crate) fn of(cluster: &str) -> Self {
        Self { cluster: cluster.trim().into(), largest_array: Self::USUAL_ARRAY }
    }
}

pub(crate) trait Dialect: Sync {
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

/// A job's number is never 0, which some commands take to mean all jobs.
pub(crate) fn is_number(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_digit()) && text.parse::<u64>().is_ok_and(|it| it > 0)
}
