//! The protobuf messages that parhive's processes exchange, in one module for each kind of link.
//! Start with [`cluster`], which has what a client asks of a cluster, and [`requests`], which says
//! what those requests mean.
//!
//! Messages evolve by adding fields and variants. A tag is never reused.

mod access;
pub mod cluster;
pub mod fork_server;
pub mod membership;
pub mod node;
pub mod requests;
pub mod spmd;
pub mod ssh;
pub mod worker;

pub use access::{Access, NodeEndpoint, Role, Token, hex, is_loopback, random_bytes};
