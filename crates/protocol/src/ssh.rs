//! Between a client and `parhive serve-storage` on a `ClusterHost`, through ssh.

use parhive_core::Error;
use parhive_core::model::Site;

use crate::cluster::{Reply, RequestEnvelope};

/// A login may print anything before this line. The 1 is the version of what follows.
pub const GREETING: &[u8] = b"parhive-storage-1\n";

#[derive(prost::Message)]
pub struct SshRequest {
    /// Its kind and storage.
    #[prost(message, required, tag = "1")]
    pub site: Site,
    /// With none, it asks only who the user is.
    #[prost(message, required, tag = "2")]
    pub request: RequestEnvelope,
}

#[derive(prost::Message)]
pub struct SshReply {
    #[prost(message, required, tag = "1")]
    pub reply: Reply,
    #[prost(message, repeated, tag = "2")]
    pub warnings: Vec<Error>,
    #[prost(string, tag = "3")]
    pub user: String,
}
