//! Who has sent a request.

use parhive_core::model::JobId;
use parhive_protocol::Role;

pub struct Caller {
    pub role: Role,
    pub name: String,
    // RENAME: token
    pub warrant: Warrant,
}

/// Which token a caller has presented.
#[derive(Clone, Copy, PartialEq)]
// RENAME: TokenKind
pub enum Warrant {
    /// The account that runs the manager.
    // RENAME: ManagerAccount
    Own,
    /// A token from `parhive invite`, by its id.
    // RENAME: Issued
    Grant(u64),
    /// A task of this job.
    Job(JobId),
}

impl Caller {
    pub fn may_read(&self, owner: &str) -> bool {
        self.role == Role::Admin || self.role == Role::User && self.name == owner
    }
}
