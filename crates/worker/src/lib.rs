//! The Rust side of an Octave process that is a template or a worker.

mod children;
mod edits;
mod layout;
mod orders;
mod template;
mod threads;
mod variables;

pub use children::{adopt_orphans, end_children_except, kill_group};
pub use edits::EditWatch;
pub use layout::Layout;
pub use orders::Worker;
pub use template::{exit_at_once, serve_as_template, serve_commands};
pub use variables::{job_variables, set_variables};
