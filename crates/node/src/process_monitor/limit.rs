//! Holds a process, with all that it starts, to its job's `MemoryPerTask`.

use std::time::Duration;

use parhive_core::model::TaskError;
use parhive_core::{Error, ErrorId, units};
use parhive_protocol::fork_server::Fork;
use parhive_store::files::as_bytes;
use parhive_sys::control_group::ControlGroup;
use parhive_sys::process_tree::Tree;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The node polls memory use. Where it can make a cgroup, the kernel also kills a process that
/// grows a tenth past the limit between two polls.
pub struct MemoryLimit {
    /// 0 for none.
    booked: u64,
    group: Option<ControlGroup>,
}

/// The rest of a sentence about the process, with the memory that it used and its limit.
pub struct MemoryExcess(String);

fn ceiling(booked: u64) -> u64 {
    booked.saturating_add(booked / 10)
}

impl MemoryLimit {
    pub fn new(booked: u64) -> Self {
        Self { booked, group: (booked > 0).then(|| ControlGroup::new(ceiling(booked))).flatten() }
    }

    pub fn applied_to(&self, fork: Fork) -> Fork {
        let control_group = self.group.iter().flat_map(|it| as_bytes(it.members_file())).collect();
        Fork { control_group, ..fork }
    }

    fn excess(&self, used: u64) -> MemoryExcess {
        let (used, booked) = (units::size(used), units::size(self.booked));
        MemoryExcess(format!(
            "was stopped for using {used} of memory, over its MemoryPerTask of {booked}"
        ))
    }

    /// Set once the kernel has killed one of the processes.
    pub fn kernel_kill(&self) -> Option<MemoryExcess> {
        self.group.as_ref().filter(|it| it.has_killed()).map(|_| self.excess(ceiling(self.booked)))
    }

    /// Never returns for a process that stays within its limit.
    pub async fn exceeded(&self, process: u32) -> MemoryExcess {
        if self.booked == 0 {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let tree = Tree::of(process);
            if let Some(excess) = self.kernel_kill() {
                return excess;
            } else if tree.usage().memory > self.booked
                && let used = tree.exact_memory()
                && used > self.booked
            {
                return self.excess(used);
            }
        }
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        const TRIES: usize = 100;
        if let Some(group) = self.group.take().filter(|group| !group.try_remove())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // The group's processes have been killed, and are still ending.
            runtime.spawn_blocking(move || {
                let is_removed = |_| {
                    std::thread::sleep(Duration::from_millis(20));
                    group.try_remove()
                };
                (0..TRIES).any(is_removed)
            });
        }
    }
}

impl From<MemoryExcess> for String {
    fn from(MemoryExcess(cause): MemoryExcess) -> Self {
        cause
    }
}

impl From<MemoryExcess> for TaskError {
    fn from(MemoryExcess(cause): MemoryExcess) -> Self {
        Error::new(ErrorId::TaskMemory, format!("the task {cause}. Book more, or split its work."))
            .into()
    }
}
