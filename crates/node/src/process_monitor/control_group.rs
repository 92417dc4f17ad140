//! A memory cgroup for one process and what it starts, below the node's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const PREFIX: &str = "parhive-";

/// The names that differ between the two versions of cgroups.
struct Files {
    limit: &'static str,
    swap: &'static str,
    /// Whether that limits memory and swap together.
    swap_is_total: bool,
    events: &'static str,
}

const VERSION_1: Files = Files {
    limit: "memory.limit_in_bytes",
    swap: "memory.memsw.limit_in_bytes",
    swap_is_total: true,
    events: "memory.oom_control",
};
const VERSION_2: Files = Files {
    limit: "memory.max",
    swap: "memory.swap.max",
    swap_is_total: false,
    events: "memory.events",
};

static PARENT: LazyLock<Option<(PathBuf, &'static Files)>> = LazyLock::new(|| {
    let is_off =
        std::env::var_os("PARHIVE_CGROUPS").is_some_and(|it| it.eq_ignore_ascii_case("off"));
    let groups = fs::read_to_string("/proc/self/cgroup").ok().filter(|_| !is_off)?;
    parent(Path::new("/sys/fs/cgroup"), &groups).inspect(|(folder, _)| sweep(folder))
});

fn parent(mount: &Path, groups: &str) -> Option<(PathBuf, &'static Files)> {
    let own = |controller| {
        groups.lines().find_map(|line| line.split_once(':')?.1.strip_prefix(controller))
    };
    if let Some(group) = own("memory:/") {
        return Some((mount.join("memory").join(group), &VERSION_1));
    }
    // Version 2 divides memory only among the children of a group that has no process itself. The
    // systemd unit arranges that, with the node in a child of this name.
    let delegated = mount.join(Path::new(own(":/")?.strip_suffix("/parhive-node")?));
    fs::write(delegated.join("cgroup.subtree_control"), "+memory").ok()?;
    Some((delegated, &VERSION_2))
}

/// Removes the groups of nodes that were killed. The kernel refuses for any that has a process.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let maker =
            name.strip_prefix(PREFIX).and_then(|it| it.split_once('-')?.0.parse::<u32>().ok());
        if maker.is_some_and(|id| !Path::new(&format!("/proc/{id}")).exists()) {
            fs::remove_dir(entry.path()).ok();
        }
    }
}

pub struct ControlGroup {
    folder: PathBuf,
    files: &'static Files,
}

impl ControlGroup {
    /// `None` where the node may not make one.
    pub fn new(bytes: u64) -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let &(ref parent, files) = PARENT.as_ref()?;
        let folder =
            parent.join(format!("{PREFIX}{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed)));
        fs::create_dir(&folder).ok()?;
        let group = Self { folder, files };
        fs::write(group.folder.join(files.limit), bytes.to_string()).ok()?;
        // Not every kernel accounts for swap.
        fs::write(
            group.folder.join(files.swap),
            if files.swap_is_total { bytes } else { 0 }.to_string(),
        )
        .ok();
        Some(group)
    }

    pub fn members_file(&self) -> PathBuf {
        self.folder.join("cgroup.procs")
    }

    pub fn has_killed(&self) -> bool {
        let events = fs::read_to_string(self.folder.join(self.files.events)).unwrap_or_default();
        events.lines().filter_map(|line| line.strip_prefix("oom_kill ")).any(|count| count != "0")
    }
}

impl Drop for ControlGroup {
    fn drop(&mut self) {
        const TRIES: usize = 100;
        let folder = std::mem::take(&mut self.folder);
        if fs::remove_dir(&folder).is_err()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // Its processes have been killed, and are still ending.
            runtime.spawn_blocking(move || {
                let is_removed = |_| {
                    std::thread::sleep(Duration::from_millis(20));
                    fs::remove_dir(&folder).is_ok()
                };
                (0..TRIES).any(is_removed)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_2_is_used_only_where_it_was_delegated_to_the_node() {
        let mount = tempfile::tempdir().unwrap();
        let unit = mount.path().join("a.service");
        fs::create_dir(&unit).unwrap();
        assert!(parent(mount.path(), "0::/a.service/shell\n").is_none());
        assert_eq!(parent(mount.path(), "0::/a.service/parhive-node\n").unwrap().0, unit);
        assert_eq!(fs::read(unit.join("cgroup.subtree_control")).unwrap(), b"+memory");
    }
}
