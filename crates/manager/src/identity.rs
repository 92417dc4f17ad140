//! The secrets that make a manager the same one after a restart.

use parhive_core::model::JobId;
use parhive_core::{Context, ErrorId, Result};
use parhive_protocol::random_bytes;
use parhive_transport::Certificate;

use crate::journal::Journal;
pub use crate::proto::Identity;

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
