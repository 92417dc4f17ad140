//! The job manager: one queue, its journal, and the clients and nodes that connect to it.
//!
//! It runs on one thread. A connection changes the [`manager::Manager`] directly, and then wakes the
//! service, which commits all that has changed in one transaction.

mod administration;
mod connection;
mod examination;
mod identity;
mod jobs;
mod leases;
mod listener;
mod manager;
mod members;
mod permission;
mod relay;
mod room;
mod service;
mod transfer;

use std::path::PathBuf;
use std::time::Duration;

pub use service::Service;

pub const DEFAULT_PORT: u16 = 27350;

pub struct Config {
    pub name: String,
    pub folder: PathBuf,
    /// `None` for the address of the last start, or at first for loopback.
    pub listen: Option<String>,
    /// The `host:port`s that tickets name first. Empty for those of the last start.
    pub advertise: Vec<String>,
    /// After this long without a word from a node, its tasks are retried.
    pub node_timeout: Duration,
    /// The name under which the manager's own account submits jobs.
    pub admin: String,
    /// Deletes all jobs at the start. Tokens stay.
    pub forgets_jobs: bool,
}
