//! Settings, profiles, jobs and pools, as the users of Octave and of the command line see them.

pub mod api;
pub mod attachments;
pub mod broadcasts;
pub mod callbacks;
pub mod cluster;
pub mod composite;
pub mod constant;
pub mod doctor;
pub mod folders;
mod future;
pub mod gateway;
mod host;
pub mod interpreter;
pub mod machine;
pub mod placement;
pub mod pool;
pub mod profiles;
mod queue;
pub mod records;
mod session;
mod settings;
pub mod site;
pub mod ssh;
pub mod tables;
mod toml_file;
pub mod toolbox_answers;

pub use host::{Host, Installation};
pub use session::Session;

/// A panic has been reported to the user by then, and the session goes on.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
