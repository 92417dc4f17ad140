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
use parhive_core::lock;
pub use post::open_mailbox;
pub use team::{Interrupted, Received, Team};
