//! The Rust side of an Octave process that is a template or a worker.

mod edits;
mod orders;
mod template;
mod threads;

pub use edits::EditWatch;
pub use orders::Worker;
pub use template::{exit_at_once, serve_as_template};
