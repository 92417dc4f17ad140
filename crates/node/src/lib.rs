//! Starts, watches and replaces the workers of one machine, and carries their output.
//!
//! A node serves a local pool ([`serve_local_pool`]), a job manager ([`Member`]) or one job folder
//! ([`run_job_folder`]). The first two keep pools through the same code, and the last two run tasks
//! through the same code.

mod crew;
mod ending;
mod forker;
mod local;
mod member;
mod observed;
mod office;
mod output;
mod tasks;
mod template;
mod watch;

pub use crew::private::serve_local_pool;
pub use local::run_job_folder;
pub use member::{Member, MemberConfig, roster_file};
pub use observed::lookout::local_findings;
pub use tasks::Programs;
