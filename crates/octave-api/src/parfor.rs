//! A parfor loop's options, and the report on the last loop. The `pool` crate runs the loop.

pub mod last_loop;
pub mod options;
