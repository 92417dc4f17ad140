//! Where a loop's time went.

use std::sync::Mutex;
use std::time::Duration;

use parhive_parfor::schedule::Chunk;
use parhive_protocol::worker::{Done, SLOWEST, Timing};

use crate::LoopLabel;

/// Beyond this many, a worker's chunks are joined.
const MOST_STRETCHES: usize = 100_000;

pub static LAST: Mutex<Option<Account>> = Mutex::new(None);

/// One worker's computing of one chunk. Times count from the loop's start.
#[derive(Clone)]
pub struct Stretch {
    pub start: Duration,
    pub stop: Duration,
    pub first: u64,
    pub count: u64,
}

#[derive(Clone, Default)]
pub struct Lane {
    pub stretches: Vec<Stretch>,
    pub computing: Duration,
    /// From when it is given a chunk until the client has the results.
    pub occupied: Duration,
    /// Since when it has had its present chunk.
    pub since: Option<Duration>,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub is_sliced: bool,
    pub bytes: u64,
}

#[derive(Clone, Default)]
pub struct Account {
    pub label: LoopLabel,
    pub variable: String,
    pub length: Duration,
    pub finished: u64,
    /// By slot.
    pub lanes: Vec<Lane>,
    /// Slowest first, each with its slot.
    pub slowest: Vec<(Timing, usize)>,
    pub variables: Vec<Variable>,
    /// The bytes sent to the workers, and received from them.
    pub traffic: [u64; 2],
}

impl Account {
    pub fn chunk_sent(&mut self, slot: usize, now: Duration) {
        self.lanes[slot].since.get_or_insert(now);
    }

    pub fn chunk_ended(
        &mut self,
        slot: usize,
        chunk: Chunk,
        done: &Done,
        has_next: bool,
        now: Duration,
    ) {
        let (is_full, lane) = (
            self.lanes[slot].stretches.len() * self.lanes.len() >= MOST_STRETCHES,
            &mut self.lanes[slot],
        );
        let since = std::mem::replace(&mut lane.since, has_next.then_some(now)).unwrap_or(now);
        let busy = Duration::from_nanos(done.nanoseconds);
        (lane.computing, lane.occupied) = (lane.computing + busy, lane.occupied + (now - since));
        self.finished += chunk.count;
        match lane.stretches.last_mut() {
            _ if chunk.count == 0 => {}
            Some(last) if is_full => (last.stop, last.count) = (now, last.count + chunk.count),
            _ => {
                let start = now.saturating_sub(busy).max(since);
                lane.stretches.push(Stretch {
                    start,
                    stop: now,
                    first: chunk.first,
                    count: chunk.count,
                });
            }
        }
        self.slowest.extend(done.slowest.iter().take(SLOWEST).map(|&timing| (timing, slot)));
        self.slowest.sort_by(|a, b| b.cmp(a));
        self.slowest.truncate(SLOWEST);
    }

    /// Computing, transfer and idle time, summed over the workers. A chunk that never came back
    /// counts as computing.
    pub fn shares(&self) -> [Duration; 3] {
        let sum = |part: &dyn Fn(&Lane) -> Duration| self.lanes.iter().map(part).sum::<Duration>();
        let unfinished =
            |lane: &Lane| lane.since.map_or(Duration::ZERO, |it| self.length.saturating_sub(it));
        let computing = sum(&|lane| lane.computing + unfinished(lane));
        let transfer = sum(&|lane| lane.occupied.saturating_sub(lane.computing));
        [computing, transfer, sum(&|_| self.length).saturating_sub(computing + transfer)]
    }
}
