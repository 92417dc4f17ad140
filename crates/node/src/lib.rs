//! Starts, watches and replaces the workers of one machine, and carries their output.
//!
//! A node serves a local pool ([`serve_local_pool`]), a job manager ([`Member`]) or one job folder
//! ([`run_job_folder`], [`run_share`]). The first two keep pools through the same code, and the last two run tasks
//! through the same code.

mod crew;
mod ending;
mod forker;
mod local;
mod member;
mod observed;
mod office;
mod output;
mod recorder;
mod runner;
mod share;
mod tasks;
mod template;
mod watch;

pub use crew::private::serve_local_pool;
pub use local::{own_folder, run_job_folder};
pub use member::{Member, MemberConfig, Tenure, roster_file};
pub use observed::{lookout, machine};
pub use office::mpi::World;
pub use recorder::{Recorder, look_interval, may_be_eviction};
pub use share::run_share;
pub use tasks::Programs;
