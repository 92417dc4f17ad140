//! Control messages. They evolve by adding fields and variants; a tag is never reused.

mod access;
pub mod cluster;
pub mod fork_server;
pub mod membership;
pub mod node;
pub mod spmd;
pub mod worker;

pub use access::{Access, Role, Token, hex, is_loopback, random_bytes};
