//! The model that every other crate shares. No I/O and no clock.

mod envelope;
mod error;
pub mod model;
pub mod queue;
pub mod stall;
pub mod units;

pub use error::{Context, Error, ErrorId, Result};

/// A panic has been reported by then, and the others go on.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
