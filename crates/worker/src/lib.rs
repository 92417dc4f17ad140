//! The Rust side of an Octave process that is a template or a worker.

mod children;
pub mod client_link;
mod diary;
pub mod folder;
mod fork_server;
mod layout;
pub mod libraries;
pub mod load_path;
mod orders;
pub mod overlay;
mod stopwatch;
mod threads;
mod variables;

pub use fork_server::{serve_as_template, serve_commands};
pub use layout::Layout;
pub use orders::{Worker, trail};
pub use threads::THREAD_VARIABLES;
pub use variables::{
    follow_variables, job_variables, own_variables, revise_variables, set_variables,
};
