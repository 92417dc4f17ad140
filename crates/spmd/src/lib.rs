//! Messages and collectives between the workers of an spmd block or a communicating job.
//!
//! Each worker has a mailbox, which a thread empties while Octave computes. The first worker also
//! runs the deadlock detector. The others report to it when they have waited for a while, and when
//! they have left the block. No worker finishes the block until the detector has found no fault.
//!
//! Start with [`Team`], which has send and receive, and [`collectives`], which are built on it.
//! Below them, `transport.rs` does the I/O and `block_state.rs` keeps the counts.

mod block_state;
pub mod collectives;
mod deadlock_detector;
mod inbox;
mod team;
mod transport;

pub use block_state::SEND_WINDOW;
use parhive_core::lock;
pub use team::{Received, Team};
pub use transport::{Interrupted, open_mailbox};
