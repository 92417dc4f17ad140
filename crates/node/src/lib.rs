//! Starts, watches and replaces the workers of one machine, and carries their output.

mod output;
mod supervisor;
mod template;
mod worker;

pub use supervisor::supervise;
