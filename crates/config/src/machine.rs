//! How much of this machine the process may use.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;

use parhive_schedulers::allocation::Grant;
pub use parhive_store::host_name;
use rustix::thread::{CpuSet, sched_getaffinity};

pub const BYTES_PER_WORKER: u64 = 2_000_000_000;
/// Each holds a scheduler's grant of cores on this node.
const CORE_GRANTS: [&str; 6] =
    ["SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "_CONDOR_NPROCS"];

/// The login name, or the user's number where the system knows no name for it.
pub fn user_name() -> String {
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
    user.map_or_else(|| nix::unistd::geteuid().to_string(), |user| user.name)
}

/// The physical cores within the affinity mask, the cgroup's quota and a scheduler's grant.
pub fn cores() -> usize {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    // This follows the affinity mask and the cgroup's quota, in logical cores.
    let logical = std::thread::available_parallelism().map_or(1, usize::from);
    let grants = CORE_GRANTS.into_iter().filter_map(number_in_environment).map(|n| n as usize);
    let physical = physical_cores(Path::new("/"), allowed);
    // Some of those variables count the cores of all the job's nodes.
    let here =
        Grant::of_this_process().and_then(|it| Some(it.hosts[it.own_place(&host_name())?].cores));
    grants
        .chain(here.map(|cores| cores as usize))
        .chain([physical])
        .filter(|&cores| cores > 0)
        .fold(logical, usize::min)
}

pub fn memory() -> u64 {
    let per_core = number_in_environment("SLURM_MEM_PER_CPU")
        .zip(number_in_environment("SLURM_CPUS_ON_NODE"))
        .map(|(megabytes, cores)| megabytes.saturating_mul(cores));
    let grants = [number_in_environment("SLURM_MEM_PER_NODE"), per_core].into_iter().flatten();
    let system = rustix::system::sysinfo();
    let installed = (system.totalram as u64).saturating_mul(system.mem_unit.into());
    let grants = grants.filter(|&megabytes| megabytes > 0).map(|mb| mb.saturating_mul(1 << 20));
    grants.chain(cgroup_memory(Path::new("/"))).fold(installed, u64::min)
}

pub fn default_workers() -> usize {
    cores().min((memory() / BYTES_PER_WORKER) as usize).max(1)
}

fn number_in_environment(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.trim().parse().ok()
}

fn physical_cores(root: &Path, allowed: impl Iterator<Item = usize>) -> usize {
    let siblings = |cpu: usize| {
        let list = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        read_to_string(root.join(list)).unwrap_or_else(|_| cpu.to_string())
    };
    allowed.map(siblings).collect::<BTreeSet<_>>().len()
}

/// The least limit of this process's cgroup and those above it, in either cgroup version.
fn cgroup_memory(root: &Path) -> Option<u64> {
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| limit(group)?.trim().parse().ok()).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        root
    }

    #[test]
    fn hyperthreads_count_once() {
        let root = tree(&[
            ("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,2\n"),
            ("sys/devices/system/cpu/cpu1/topology/thread_siblings_list", "1,3\n"),
            ("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "0,2\n"),
        ]);
        assert_eq!(physical_cores(root.path(), 0..3), 2);
        assert_eq!(physical_cores(root.path(), [0, 2].into_iter()), 1);
    }

    #[test]
    fn a_parent_cgroups_limit_applies() {
        let version_2 = tree(&[
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
        ]);
        let version_1 = tree(&[
            ("proc/self/cgroup", "3:cpu:/x\n2:memory:/job\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"),
        ]);
        assert_eq!(cgroup_memory(version_2.path()), Some(5000));
        assert_eq!(cgroup_memory(version_1.path()), Some(7000));
    }
}
