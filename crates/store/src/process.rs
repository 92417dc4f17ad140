//! Names a process so that it is not mistaken for a later one, or for one on another machine.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Process {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(string, tag = "2")]
    pub host: String,
    /// The boot and the namespace in which `id` means this process.
    #[prost(string, tag = "3")]
    realm: String,
    /// In clock ticks since that boot.
    #[prost(uint64, tag = "4")]
    began: u64,
}

fn realm() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", boot.trim(), namespace.display())
}

/// `None` for a process that has ended, even if nobody has collected it.
fn start_time(id: u32) -> Option<u64> {
    // qemu-user makes up a process's own `/proc/{id}/stat`, with a start that others do not see.
    let status = fs::read_to_string(format!("/proc/{id}/task/{id}/stat")).ok()?;
    // The name before the fields may hold anything. The state is field 3, and the start field 22.
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|&state| state != "Z")?;
    fields.nth(18)?.parse().ok()
}

impl Process {
    pub fn with_id(id: u32) -> Self {
        Self { id, host: host_name(), realm: realm(), began: start_time(id).unwrap_or_default() }
    }

    pub fn current() -> Self {
        Self::with_id(std::process::id())
    }

    /// `None` if it is, or was, out of this process's sight.
    pub fn is_alive(&self) -> Option<bool> {
        (self.realm == realm()).then(|| start_time(self.id) == Some(self.began))
    }

    /// False if it is not alive in this process's sight, or is another user's.
    pub fn signal(&self, signal: Signal) -> bool {
        let id = Pid::from_raw(self.id as i32).filter(|_| self.is_alive() == Some(true));
        id.is_some_and(|id| kill_process(id, signal).is_ok())
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "process {} on {}", self.id, self.host)
    }
}
