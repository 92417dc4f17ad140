//! Pools: opening them, the pool object, and the constants and queues that a pool's workers use.

pub mod constant;
pub mod data_queue;
pub mod local_job;
pub mod matlabpool;
pub mod options;
pub mod parpool;
pub mod partition;
pub mod pctconfig;
pub mod pool;
pub mod session;
pub mod settings_view;
pub mod start;
pub mod startup_files;
