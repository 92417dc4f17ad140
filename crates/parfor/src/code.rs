//! The description of a loop that is sent to the workers.

pub use crate::proto::{LoopCode, Operator, Reduction, Slice, Step, Update};
