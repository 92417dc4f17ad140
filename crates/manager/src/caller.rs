//! Who has sent a request.

use parhive_core::model::JobId;
use parhive_protocol::Role;

pub struct Caller {
    pub role: Role,
    pub name: String,
    pub token: TokenKind,
}

/// Which token a caller has presented.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    /// The account that runs the manager.
    ManagerAccount,
    /// A token from `parhive invite`, by its id.
    Issued(u64),
    /// A task of this job.
    Job(JobId),
}

impl Caller {
    pub fn may_read(&self, owner: &str) -> bool {
        self.role == Role::Admin || self.role == Role::User && self.name == owner
    }
}
