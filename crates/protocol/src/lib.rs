//! Control messages. They evolve by adding fields and variants; a tag is never reused.

mod access;
pub mod cluster;
pub mod fork_server;
pub mod membership;
pub mod node;
pub mod requests;
pub mod spmd;
pub mod ssh;
pub mod worker;

pub use access::{Access, Door, Role, Token, hex, is_loopback, random_bytes};
