//! Notices a loop's iteration that has stalled, and a loop that slows as its workers' memory grows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use parhive_core::model::{Activity, WorkerSample};
use parhive_core::stall::{self, DurationHistogram};
use parhive_core::{Error, ErrorId, units};
use parhive_protocol::worker::Done;

/// This many of a worker's first chunks are compared with as many of its latest.
const COMPARED: usize = 3;
const SLOWER: u32 = 2;
const MIN_GROWTH: u64 = 64 << 20;

/// `waited` is the client's own figure, for a worker that was stopped before it could begin the work.
pub fn stall_warning(
    what: impl FnOnce(&str) -> String,
    mut vitals: WorkerSample,
    waited: Duration,
    stall_timeout: Duration,
    median: Option<Duration>,
) -> Option<String> {
    if vitals.work.is_empty() && vitals.activity() == Activity::Stopped {
        (vitals.work, vitals.microseconds) = ("the next work".into(), waited.as_micros() as u64);
    }
    stall::warning(&what(&vitals.work), &vitals, stall_timeout, median)
}

/// The time of an iteration, and the worker's memory after it.
type Sample = (Duration, u64);

#[derive(Default)]
struct Trend {
    first: Vec<Sample>,
    latest: VecDeque<Sample>,
}

fn pace<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Duration {
    let mut times: Vec<_> = samples.into_iter().map(|it| it.0).collect();
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

impl Trend {
    fn add(&mut self, sample: Sample) {
        if self.first.len() < COMPARED {
            return self.first.push(sample);
        } else if self.latest.len() == COMPARED {
            self.latest.pop_front();
        }
        self.latest.push_back(sample);
    }

    /// The early and the latest figures, if the worker has slowed and its memory still grows. Data
    /// that is loaded once does not count as growth.
    fn decline(&self) -> Option<(Sample, Sample)> {
        let (before, lately, now) =
            (self.first.last()?.1, self.latest.front()?.1, self.latest.get(COMPARED - 1)?.1);
        let has_grown =
            lately >= before + MIN_GROWTH.max(before / 2) && now > lately + lately / 1000;
        let (was, is) = (pace(&self.first), pace(&self.latest));
        (has_grown && is >= was * SLOWER).then_some(((was, before), (is, now)))
    }
}

pub struct LoopStallDetector {
    pub stall_timeout: Duration,
    peers: DurationHistogram,
    /// The stalls that have been reported, each by its work, such as "iteration k = 7".
    reported: BTreeSet<String>,
    /// By slot. `None` once a slowdown has been reported.
    trends: Option<BTreeMap<usize, Trend>>,
}

impl LoopStallDetector {
    pub fn new(stall_timeout: Duration) -> Self {
        Self {
            stall_timeout,
            peers: DurationHistogram::default(),
            reported: BTreeSet::new(),
            trends: Some(BTreeMap::new()),
        }
    }

    pub fn chunk_ended(
        &mut self,
        slot: usize,
        done: &Done,
        name: &str,
        elapsed: Duration,
    ) -> Option<Error> {
        let mut rest = (done.count, done.nanoseconds);
        for one in done.slowest.iter().take(done.count as usize) {
            self.peers.add(1, Duration::from_nanos(one.nanoseconds));
            rest = (rest.0 - 1, rest.1.saturating_sub(one.nanoseconds));
        }
        if rest.0 > 0 {
            self.peers.add(rest.0, Duration::from_nanos(rest.1));
        }
        let trend = self.trends.as_mut().filter(|_| done.memory > 0)?.entry(slot).or_default();
        trend.add((Duration::from_nanos(done.nanoseconds.checked_div(done.count)?), done.memory));
        let ((was, before), (is, now)) =
            trend.decline().filter(|_| elapsed > self.stall_timeout)?;
        self.trends = None;
        let message = format!(
            "{name} slows down as its workers' memory grows. On worker {}, an iteration took {} at \
             first and takes {} now, and memory has grown from {} to {}. Look for a persistent or \
             global variable that grows, or for figures that stay open.",
            slot + 1,
            units::brief(was),
            units::brief(is),
            units::size(before),
            units::size(now)
        );
        Some(Error::new(ErrorId::ParforSlowing, message))
    }

    pub fn worker_died(&mut self, slot: usize) {
        self.trends.as_mut().map(|trends| trends.remove(&slot));
    }

    /// `running` has how long each worker has had its chunk, and this one has `waited`.
    pub fn examined(
        &mut self,
        vitals: WorkerSample,
        name: &str,
        waited: Duration,
        running: impl Iterator<Item = Duration>,
    ) -> Option<Error> {
        let key = match vitals.work.starts_with("iteration") {
            true => vitals.work.clone(),
            false => format!("{} {}", vitals.node, vitals.process_id),
        };
        let (what, median) = (|work: &str| format!("{work} of {name}"), self.peers.median(running));
        let message = stall_warning(what, vitals, waited, self.stall_timeout, median)?;
        self.reported.insert(key).then(|| Error::new(ErrorId::ParforStalled, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declines(sample: impl Fn(u64) -> (u64, u64)) -> bool {
        let mut trend = Trend::default();
        (0..50).any(|k| {
            let (seconds, megabytes) = sample(k);
            trend.add((Duration::from_secs(seconds), megabytes << 20));
            trend.decline().is_some()
        })
    }

    #[test]
    fn a_decline_takes_both_a_slower_pace_and_memory_that_still_grows() {
        assert!(declines(|k| (1 + k, 50 + 10 * k)));
        assert!(!declines(|k| (1 + k, 50)), "later iterations only cost more");
        assert!(!declines(|k| (1, 50 + 10 * k)), "it keeps its pace");
        assert!(!declines(|k| (1 + k, if k < 9 { 50 } else { 900 })), "it loads its data once");
    }
}
