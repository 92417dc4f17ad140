//! The secrets that make a manager the same one after a restart.

use parhive_core::model::JobId;
use parhive_core::{Context, ErrorId, Result};
use parhive_protocol::random_bytes;
use parhive_transport::Certificate;

use crate::journal::Journal;

/// The manager's certificate and secret, stored in the journal as the fact "identity".
#[derive(Clone, PartialEq, prost::Message)]
pub struct Identity {
    #[prost(message, required, tag = "1")]
    pub certificate: Certificate,
    /// The key from which the tokens of jobs, and of the manager's own account, are derived.
    #[prost(bytes = "vec", tag = "2")]
    secret: Vec<u8>,
}

impl Identity {
    pub fn load_or_create(journal: &Journal) -> Result<Self> {
        if let Some(stored) = journal.fact("identity")? {
            return Ok(stored);
        }
        let certificate = Certificate::generate().context(
            ErrorId::ManagerCertificate,
            "the job manager cannot make its certificate",
            "Check this machine's clock.",
        )?;
        let identity = Self { certificate, secret: random_bytes::<32>().into() };
        journal.set_fact("identity", &identity).map(|()| identity)
    }

    /// The token of a running job, or for job 0 that of the manager's own account. Comparing such a
    /// hash takes constant time.
    pub fn token(&self, job: JobId) -> blake3::Hash {
        blake3::keyed_hash(&blake3::derive_key("parhive tokens", &self.secret), &job.to_le_bytes())
    }
}
