//! Who has sent a request.

use parhive_core::model::JobId;
use parhive_protocol::Role;

pub struct Caller {
    pub role: Role,
    pub name: String,
    pub warrant: Warrant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Warrant {
    /// The account that runs the manager.
    Own,
    Grant(u64),
    /// A task of this job.
    Job(JobId),
}

impl Caller {
    pub fn may_read(&self, owner: &str) -> bool {
        self.role == Role::Admin || self.role == Role::User && self.name == owner
    }
}
