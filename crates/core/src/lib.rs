//! The model that every other crate shares. No I/O and no clock.

mod error;
pub mod units;

pub use error::{Context, Error, Result};
