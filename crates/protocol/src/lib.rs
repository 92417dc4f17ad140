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

/// The types of this crate's `.proto` files. Each is also exported beside its methods.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/messages.rs"));
}

pub use access::{Access, NodeEndpoint, Role, Token, hex, is_loopback, random_bytes};
