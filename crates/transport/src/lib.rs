//! Messages, payloads and links between parhive's processes.

mod async_link;
mod channel;
pub mod claims;
mod connection;
pub mod discovery;
mod link;
mod mailboxes;
mod parked;
mod payload;
pub mod range;
mod strangers;
mod tls;
pub mod trail;
mod transit;
pub mod tunnel;
pub mod word_size;

pub use async_link::AsyncLink;
pub use channel::{BODY_PIECE, Channel, Credential, Incoming, LARGEST_FRAME, Outgoing};
pub use connection::{Connection, describe, is_away, probe};
pub use link::{Link, Packet, is_hang_up, unblock_signals, without_signals};
pub use mailboxes::{COURIER, grant_mailbox, new_mailbox, request_mailbox};
pub use parked::Parked;
pub use payload::{Payload, PayloadView, PayloadWriter, WORTH_A_MAPPING};
pub use strangers::{HANDSHAKE_TIME, Strangers, most_connections};
pub use tls::{Acceptor, Certificate, connect};
pub use transit::Transit;
