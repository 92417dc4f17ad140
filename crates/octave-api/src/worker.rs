//! What code on a worker can learn of where it runs, and the pool of a batch job.

pub mod attached_files;
pub mod current;
pub mod job_pool;
