//! Carries messages and payloads between parhive's processes. The messages themselves are defined
//! in `parhive-protocol`.
//!
//! Within one machine, start with [`Link`], a socket that carries a message and a [`Payload`]. A
//! worker also shares memory with its node: see [`claims`] and [`shared_stack`]. Between machines,
//! start with [`Channel`], which is frames over TLS. [`Connection`] and [`tunnel`] are built on it.

mod async_link;
mod backoff;
mod channel;
pub mod claims;
mod connection;
pub mod discovery;
mod forwarded_payload;
mod framing;
mod link;
mod mailboxes;
mod payload;
mod queued_payload;
pub mod range;
pub mod shared_stack;
mod tls;
pub mod tunnel;
mod unauthenticated_connections;
mod value_cache;
pub mod word_size;

pub use async_link::AsyncLink;
pub use backoff::Backoff;
pub use channel::{Channel, Credential, Incoming, Outgoing};
pub use connection::{Connection, describe, is_away, probe};
pub use forwarded_payload::Transit;
pub use framing::{BODY_PIECE, LARGEST_FRAME, read_ssh_frame, write_ssh_frame};
pub use link::{Link, Packet, is_hang_up};
pub use mailboxes::{COURIER, grant_mailbox, new_mailbox, request_mailbox};
pub use payload::{Payload, PayloadView, PayloadWriter, WORTH_A_MAPPING};
pub use queued_payload::Parked;
pub use tls::{Acceptor, Certificate, connect};
pub use unauthenticated_connections::{HANDSHAKE_TIME, Strangers, most_connections};
pub use value_cache::{CacheLimits, ValueCache};
