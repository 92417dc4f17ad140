//! This machine's name, cores, memory and load.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;

use procfs::{Current, LoadAverage, Meminfo};
use rustix::thread::{CpuSet, sched_getaffinity};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Differs for each boot of each machine, and is empty if unknown. Stored manifests hold it with
/// its final newline, which `procfs` would trim.
pub fn boot_id() -> String {
    read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// In bytes.
pub fn installed_memory() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram as u64).saturating_mul(system.mem_unit.into())
}

/// The total and the available memory, in bytes.
pub fn memory() -> Option<(u64, u64)> {
    let memory = Meminfo::current().ok()?;
    Some((memory.mem_total, memory.mem_available?))
}

/// The load average over the last minute.
pub fn load() -> Option<f64> {
    // The kernel gives two decimals. Widening an `f32` would add false ones.
    Some((f64::from(LoadAverage::current().ok()?.one) * 100.0).round() / 100.0)
}

/// The physical cores on which this process may run.
pub fn physical_cores() -> usize {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    count_cores(Path::new("/"), (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)))
}

fn count_cores(root: &Path, allowed: impl Iterator<Item = usize>) -> usize {
    let siblings = |cpu: usize| {
        let list = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        read_to_string(root.join(list)).unwrap_or_else(|_| cpu.to_string())
    };
    allowed.map(siblings).collect::<BTreeSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::tree;

    #[test]
    fn hyperthreads_count_once() {
        let root = tree(&[
            ("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,2\n"),
            ("sys/devices/system/cpu/cpu1/topology/thread_siblings_list", "1,3\n"),
            ("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "0,2\n"),
        ]);
        assert_eq!(count_cores(root.path(), 0..3), 2);
        assert_eq!(count_cores(root.path(), [0, 2].into_iter()), 1);
    }

    #[test]
    fn memory_is_in_bytes() {
        let (total, available) = memory().unwrap();
        assert!(total > 1 << 28 && (1..=total).contains(&available), "{available} of {total}");
    }
}
