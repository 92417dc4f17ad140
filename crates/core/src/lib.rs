//! The model that every other crate shares. No I/O and no clock.

mod envelope;
mod error;
pub mod model;
pub mod queue;
pub mod stall;
pub mod units;

pub use error::{Context, Error, Result};
