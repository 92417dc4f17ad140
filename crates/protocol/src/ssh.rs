//! Between a client and `parhive serve-storage` on a `ClusterHost`, through ssh.

use parhive_core::Error;
use parhive_core::model::SchedulerConfig;

use crate::cluster::{Reply, RequestEnvelope};

/// The server's first line. A login shell may print anything before it. The 1 is the protocol's
/// version.
pub const GREETING: &[u8] = b"parhive-storage-1\n";

/// A request to the server. The bytes of a `PutBlob` follow it.
#[derive(prost::Message)]
pub struct SshRequest {
    /// Only its `kind` and `storage` are set.
    #[prost(message, required, tag = "1")]
    pub site: SchedulerConfig,
    /// If it is empty, the client asks only for the user's name.
    #[prost(message, required, tag = "2")]
    pub request: RequestEnvelope,
}

/// The server's answer. The bytes of a `GetBlob` follow it.
#[derive(prost::Message)]
pub struct SshReply {
    #[prost(message, required, tag = "1")]
    pub reply: Reply,
    /// The warnings that arose on the server, for the client to show.
    #[prost(message, repeated, tag = "2")]
    pub warnings: Vec<Error>,
    /// The user's name on the server.
    #[prost(string, tag = "3")]
    pub user: String,
}
