//! Messages, payloads and links between parhive's processes.

mod access;
mod channel;
pub mod claims;
mod connection;
pub mod discovery;
mod link;
pub mod message;
mod payload;
mod tls;

pub use access::{Access, Role, Token, hex, random_bytes};
pub use channel::{BODY_PIECE, Channel, Credential, Incoming, Outgoing};
pub use connection::{Connection, describe};
pub use link::{Link, Packet, is_hang_up, unblock_signals};
pub use payload::{Payload, PayloadView, PayloadWriter};
pub use tls::{Acceptor, Certificate};
