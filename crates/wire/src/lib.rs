//! Messages, payloads and links between parhive's processes.

mod access;
mod async_link;
mod channel;
pub mod claims;
mod connection;
pub mod discovery;
mod link;
pub mod message;
mod payload;
mod strangers;
mod tls;
pub mod trail;
pub mod tunnel;

pub use access::{Access, Role, Token, hex, random_bytes};
pub use async_link::AsyncLink;
pub use channel::{BODY_PIECE, Channel, Credential, Incoming, Outgoing};
pub use connection::{Connection, describe};
pub use link::{Link, Packet, is_hang_up, unblock_signals, without_signals};
pub use payload::{Payload, PayloadView, PayloadWriter};
pub use strangers::{HANDSHAKE_TIME, Strangers};
pub use tls::{Acceptor, Certificate};
