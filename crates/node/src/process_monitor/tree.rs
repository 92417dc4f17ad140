//! A process and all that it has started, as `/proc` shows them.

use std::fs;
use std::time::Duration;

use parhive_core::model::Activity;

const MOST_PROCESSES: usize = 1000;
/// With less, a process that is asleep just now does not count as computing.
const BUSY_PERCENT: u32 = 25;
/// With less, one that runs just now has only woken to look around, as `pause` does.
const AWAKE_PERCENT: u32 = 3;
/// Parts of the names of the kernel's functions in which a process waits for a peer.
const PEER_WAITS: [&str; 9] =
    ["pipe", "fifo", "wait_for_partner", "sock", "sk_wait", "unix_", "tcp", "inet", "tty"];
const LONGEST_COMMAND: usize = 120;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Private memory, resident or swapped out.
    pub memory: u64,
    swapped: u64,
    ticks: u64,
    /// The page faults that needed a disk.
    slow_faults: u64,
}

struct Process {
    id: u32,
    state: char,
    usage: Usage,
}

/// Parents come before their children.
pub struct Tree(Vec<Process>);

fn read(process: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/{file}")).unwrap_or_default()).into()
}

/// The value in bytes of a line such as `RssAnon: 4 kB`.
fn bytes(text: &str, key: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// In all, and available.
pub fn machine_memory() -> Option<(u64, u64)> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    bytes(&text, "MemTotal").zip(bytes(&text, "MemAvailable"))
}

pub fn load() -> Option<f64> {
    fs::read_to_string("/proc/loadavg").ok()?.split(' ').next()?.parse().ok()
}

impl Process {
    fn read(id: u32) -> Option<Self> {
        let (stat, status) = (read(id, "stat"), read(id, "status"));
        // The name before the fields may hold anything. They are numbered as in proc(5).
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let sum = |numbers: &[usize]| {
            numbers.iter().filter_map(|number| fields.get(number - 3)?.parse::<u64>().ok()).sum()
        };
        let swapped = bytes(&status, "VmSwap").unwrap_or(0);
        let memory = bytes(&status, "RssAnon").unwrap_or(0) + swapped;
        let usage =
            Usage { memory, swapped, ticks: sum(&[14, 15, 16, 17]), slow_faults: sum(&[12, 13]) };
        Some(Self {
            id,
            state: fields.first()?.chars().next().filter(|&state| state != 'Z')?,
            usage,
        })
    }

    fn children(&self) -> Vec<u32> {
        let threads =
            fs::read_dir(format!("/proc/{}/task", self.id)).into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|id| id.parse().ok()).collect()
    }

    fn awaits_io(&self) -> bool {
        let place = read(self.id, "wchan");
        self.state == 'D' || PEER_WAITS.iter().any(|part| place.contains(part))
    }

    fn command(&self) -> String {
        let line = read(self.id, "cmdline").replace(char::is_control, " ");
        line.trim().chars().take(LONGEST_COMMAND).collect()
    }
}

impl Usage {
    pub fn cpu_percent_since(&self, earlier: &Self, time: Duration) -> u32 {
        let ticks = self.ticks.saturating_sub(earlier.ticks) as f64;
        let seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
        (100.0 * seconds / time.as_secs_f64().max(0.05)).round() as u32
    }
}

impl Tree {
    pub fn of(root: u32) -> Self {
        let (mut all, mut next) = (Vec::from_iter(Process::read(root)), 0);
        while let Some(parent) = all.get(next).filter(|_| all.len() < MOST_PROCESSES) {
            all.extend(parent.children().into_iter().filter_map(Process::read));
            next += 1;
        }
        Self(all)
    }

    pub fn usage(&self) -> Usage {
        self.0.iter().fold(Usage::default(), |sum, Process { usage: it, .. }| Usage {
            memory: sum.memory + it.memory,
            swapped: sum.swapped + it.swapped,
            ticks: sum.ticks + it.ticks,
            slow_faults: sum.slow_faults + it.slow_faults,
        })
    }

    /// Counts once the pages that its processes share since a fork. That is slow to find out.
    pub fn exact_memory(&self) -> u64 {
        let share = |process: &Process| {
            let text = read(process.id, "smaps_rollup");
            Some(bytes(&text, "Pss_Anon")? + bytes(&text, "SwapPss")?)
        };
        match &self.0[..] {
            [only] => only.usage.memory,
            all => all.iter().map(|it| share(it).unwrap_or(it.usage.memory)).sum(),
        }
    }

    /// With the command that shows it, unless that is the root and the root is Octave.
    pub fn activity(
        &self,
        earlier: &Usage,
        cpu_percent: Option<u32>,
        names_root: bool,
    ) -> (Activity, String) {
        let (usage, innermost) = (self.usage(), || self.0.iter().rev());
        let in_state = |states: &str| innermost().find(|it| states.contains(it.state));
        let is_busy = match in_state("R") {
            Some(_) => cpu_percent.is_none_or(|percent| percent >= AWAKE_PERCENT),
            None => cpu_percent >= Some(BUSY_PERCENT),
        };
        let (activity, process) = match in_state("Tt") {
            stopped @ Some(_) => (Activity::Stopped, stopped),
            None if usage.swapped > 0 && usage.slow_faults > earlier.slow_faults => {
                (Activity::Swaps, innermost().max_by_key(|it| it.usage.swapped))
            }
            None if is_busy => (Activity::Computes, in_state("R").or(innermost().next())),
            // Its ancestors only wait for it.
            None => match in_state("D").or(innermost().next()) {
                last if last.is_some_and(Process::awaits_io) => (Activity::AwaitsIo, last),
                last => (Activity::Sleeps, last),
            },
        };
        let is_named =
            |it: &&Process| names_root || self.0.first().is_some_and(|root| root.id != it.id);
        (activity, process.filter(is_named).map(Process::command).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swapping_takes_both_swapped_pages_and_new_faults() {
        let activity = |swapped, slow_faults| {
            let usage = Usage { swapped, slow_faults, ..Usage::default() };
            let earlier = Usage { slow_faults: 5, ..Usage::default() };
            Tree(vec![Process { id: 0, state: 'D', usage }]).activity(&earlier, None, false).0
        };
        assert_eq!(activity(1 << 30, 900), Activity::Swaps);
        assert_eq!([activity(0, 900), activity(1 << 30, 5)], [Activity::AwaitsIo; 2]);
    }
}
