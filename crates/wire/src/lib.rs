//! Messages, payloads and links between parhive's processes.

pub mod claims;
mod link;
pub mod message;
mod payload;

pub use link::{Link, Packet};
pub use payload::{Payload, PayloadView, PayloadWriter};
