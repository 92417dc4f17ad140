//! A cluster's jobs, whichever back end holds them.

mod backend;
mod cluster;
mod folder_backend;
pub mod launch;
mod launcher;
mod layout;
mod manager_backend;
mod reconcile;
mod scheduler_poll;
pub mod scheduler_submit;
pub mod ssh;
mod ssh_backend;
mod wait_messages;

pub use cluster::{Cluster, With, is_unreachable};
pub use ssh_backend::serve_storage;
