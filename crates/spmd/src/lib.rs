//! Messages and collectives between the workers of an spmd block or a communicating job.
//!
//! Each worker has a mailbox, which a thread empties while Octave computes. The first worker is
//! also the referee: the others tell it when they have waited for a while, and when they have left
//! the block. None is done before the referee has found all in order.

mod block_state;
pub mod collectives;
mod deadlock_detector;
mod inbox;
mod team;
mod transport;

pub use block_state::WINDOW;
use parhive_core::lock;
pub use team::{Interrupted, Received, Team};
pub use transport::open_mailbox;
