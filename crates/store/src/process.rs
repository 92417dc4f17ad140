//! Names a process so that it is not mistaken for a later one, or for one on another machine.

pub use crate::proto::Process;
use parhive_sys::machine::host_name;
use parhive_sys::process::{id_scope, start_time};
use parhive_sys::signal::{self, Signal};

impl Process {
    pub fn with_id(id: u32) -> Self {
        Self {
            id,
            host: host_name(),
            id_scope: id_scope(),
            start_time: start_time(id).unwrap_or_default(),
        }
    }

    pub fn current() -> Self {
        Self::with_id(std::process::id())
    }

    /// `None` if that cannot be known from here: the process belongs to another host, boot or
    /// namespace.
    pub fn is_alive(&self) -> Option<bool> {
        (self.id_scope == id_scope()).then(|| start_time(self.id) == Some(self.start_time))
    }

    /// False if the process is not known to be alive, or belongs to another user.
    pub fn signal(&self, signal: Signal) -> bool {
        self.is_alive() == Some(true) && signal::send(self.id, signal)
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "process {} on {}", self.id, self.host)
    }
}
