//! Messages and collectives between the workers of an spmd block or a communicating job.
//!
//! Each worker has a mailbox, which a thread empties while Octave computes. The first worker is
//! also the referee: the others tell it when they have waited for a while, and when they have left
//! the block. None is done before the referee has found all in order.

pub mod collectives;
mod desk;
mod post;
mod referee;
mod shelf;
mod team;

pub use desk::WINDOW;
pub use post::open_mailbox;
pub use team::{Interrupted, Received, Team};

/// A panic has been reported to the user by then, and the session goes on.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
