//! Starts, watches and replaces the workers of one machine, and carries their output.
//!
//! A node serves a local pool ([`supervise`]), a job manager ([`Member`]) or one job folder
//! ([`run_job_folder`]). The last two run tasks through the same code.

mod local;
mod member;
mod output;
mod supervisor;
mod tasks;
mod template;
mod worker;

pub use local::run_job_folder;
pub use member::{Member, MemberConfig, roster_file};
pub use supervisor::supervise;
pub use tasks::Programs;
