//! Groups what the workers of an spmd block print under a heading for each.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parhive_interp::host::Host;

/// Output is held this long: a quick block's then appears in the workers' order, and a long block's
/// still appears as it runs.
const MAX_HOLD_TIME: Duration = Duration::from_millis(500);
const MAX_HELD_BYTES: usize = 1 << 20;

pub struct BlockOutput {
    /// The slot of each rank.
    slots: Vec<usize>,
    /// By rank; each piece says whether it is of stderr.
    held: BTreeMap<usize, Vec<(bool, Vec<u8>)>>,
    bytes: usize,
    since: Option<Instant>,
    /// For stdout and stderr: the rank in the last heading, and whether the last line is unfinished.
    streams: [(Option<usize>, bool); 2],
}

impl BlockOutput {
    pub fn new(slots: Vec<usize>) -> Self {
        Self { slots, held: BTreeMap::new(), bytes: 0, since: None, streams: Default::default() }
    }

    /// False for a worker that is not in the block.
    pub fn add(&mut self, slot: Option<usize>, is_stderr: bool, text: &[u8]) -> bool {
        let Some(rank) = self.slots.iter().position(|&it| Some(it) == slot) else { return false };
        self.held.entry(rank).or_default().push((is_stderr, text.into()));
        self.bytes += text.len();
        self.since.get_or_insert_with(Instant::now);
        true
    }

    pub fn print_if_due(&mut self, host: &dyn Host) {
        if self.bytes > MAX_HELD_BYTES || self.since.is_some_and(|it| it.elapsed() > MAX_HOLD_TIME)
        {
            self.print(host);
        }
    }

    pub fn print(&mut self, host: &dyn Host) {
        (self.bytes, self.since) = (0, None);
        for (rank, pieces) in std::mem::take(&mut self.held) {
            for (is_stderr, text) in pieces {
                let ((speaker, is_open), mut shown) =
                    (&mut self.streams[usize::from(is_stderr)], Vec::new());
                if speaker.replace(rank) != Some(rank) {
                    shown.extend(std::mem::take(is_open).then_some(b'\n'));
                    shown.extend(format!("Worker {}:\n", rank + 1).bytes());
                }
                for line in text.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
                    shown.extend(if *is_open || line == b"\n" { &b""[..] } else { b"  " });
                    shown.extend(line);
                    *is_open = !matches!(line.last(), Some(b'\n' | b'\r'));
                }
                host.print(is_stderr, &shown);
            }
        }
    }

    pub fn finish(mut self, host: &dyn Host) {
        self.print(host);
        for (is_stderr, (_, is_open)) in [false, true].into_iter().zip(self.streams) {
            if is_open {
                host.print(is_stderr, b"\n");
            }
        }
    }
}
