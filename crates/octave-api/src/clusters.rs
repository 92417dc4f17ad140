//! The cluster objects, and the functions that make them from profiles.
//!
//! `local`, `job_manager` and `scheduler` are the three kinds. They list their jobs, and a job names
//! its cluster, so these three and `job_cluster` form a circle with the job and task objects.

pub mod any_cluster;
pub mod find_resource;
pub mod job_cluster;
pub mod job_manager;
pub mod local;
pub mod profiles;
pub mod scheduler;
