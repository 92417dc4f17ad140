//! Between a client and `parhive serve-storage` on a `ClusterHost`, through ssh.

pub use crate::proto::{SshReply, SshRequest};

/// The server's first line. A login shell may print anything before it. The 1 is the protocol's
/// version.
pub const GREETING: &[u8] = b"parhive-storage-1\n";
