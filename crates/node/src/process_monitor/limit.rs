//! Holds a process, with all that it starts, to its job's `MemoryPerTask`.

use std::time::Duration;

use parhive_core::model::TaskError;
use parhive_core::{Error, ErrorId, units};
use parhive_protocol::fork_server::Fork;
use parhive_store::files::as_bytes;
use parhive_sys::control_group::ControlGroup;
use parhive_sys::process_tree::Tree;

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The node measures, and where it may, the kernel stops what grows a tenth beyond between two looks.
pub struct MemoryLimit {
    /// 0 for none.
    booked: u64,
    group: Option<ControlGroup>,
}

/// Both figures, to go on from "it".
pub struct Excess(String);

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

    fn excess(&self, used: u64) -> Excess {
        let (used, booked) = (units::size(used), units::size(self.booked));
        Excess(format!(
            "was stopped for using {used} of memory, over its MemoryPerTask of {booked}"
        ))
    }

    /// Set once the kernel has killed one of the processes.
    pub fn kernels_verdict(&self) -> Option<Excess> {
        self.group.as_ref().filter(|it| it.has_killed()).map(|_| self.excess(ceiling(self.booked)))
    }

    /// Never ends for a process that stays within its booking.
    pub async fn exceeded(&self, process: u32) -> Excess {
        if self.booked == 0 {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let tree = Tree::of(process);
            if let Some(excess) = self.kernels_verdict() {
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

impl From<Excess> for String {
    fn from(Excess(cause): Excess) -> Self {
        cause
    }
}

impl From<Excess> for TaskError {
    fn from(Excess(cause): Excess) -> Self {
        Error::new(ErrorId::TaskMemory, format!("the task {cause}. Book more, or split its work."))
            .into()
    }
}
