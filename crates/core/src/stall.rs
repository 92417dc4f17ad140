//! When an iteration, a future or a task counts as stalled.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::{Activity, TaskId, WorkerSample};
use crate::{ErrorId, Result, fail, units};

pub const VARIABLE: &str = "PARHIVE_STALL_SECONDS";
/// How often to check for stalls.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Begins each line of a job's log that its client must see too.
pub const WARNING: &str = "warning: ";
/// The `work` of a worker that waits for others in its spmd block.
pub const WAITING: &str = "a wait for others";
const DEFAULT_THRESHOLD: Duration = Duration::from_secs(60);
const TIMES_THE_MEDIAN: u32 = 10;

/// The value of [`VARIABLE`].
pub fn parse_seconds(text: Option<std::ffi::OsString>) -> Result<Option<f64>> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    match text.to_string_lossy().trim().parse() {
        Ok(seconds) if seconds > 0.0 => Ok(Some(seconds)),
        _ => fail!(
            ErrorId::InvalidValue,
            "{VARIABLE} must be a positive number of seconds, or Inf, not {text:?}."
        ),
    }
}

/// Work is never reported as stalled before it has run this long.
pub fn threshold(seconds: Option<f64>) -> Duration {
    seconds.map_or(DEFAULT_THRESHOLD, |it| Duration::try_from_secs_f64(it).unwrap_or(Duration::MAX))
}

/// How long finished work took. Each bin is about a fifth wider than the last, and holds a count
/// and a total in seconds.
#[derive(Clone, Default)]
pub struct DurationHistogram(BTreeMap<i32, (u64, f64)>);

impl DurationHistogram {
    /// Records `count` pieces of work that took `total` together.
    pub fn add(&mut self, count: u64, total: Duration) {
        let each = total.as_secs_f64() / count.max(1) as f64;
        let bin = self.0.entry((4.0 * each.max(1e-9).log2()) as i32).or_default();
        *bin = (bin.0 + count, bin.1 + total.as_secs_f64());
    }

    fn middle(&self) -> Option<Duration> {
        let mut left = self.0.values().map(|bin| bin.0).sum::<u64>().checked_sub(1)? / 2;
        let is_middle = |bin: &&(u64, f64)| left.checked_sub(bin.0).map(|it| left = it).is_none();
        let (count, seconds) = self.0.values().find(is_middle)?;
        Duration::try_from_secs_f64(seconds / *count as f64).ok()
    }

    /// `None` until some work has finished. Quick work finishes first, so running work counts too
    /// if that raises the median. The oldest is left out, since it is the one that may have
    /// stalled.
    pub fn median(&self, running: impl Iterator<Item = Duration>) -> Option<Duration> {
        let (of_finished, mut all) = (self.middle()?, self.clone());
        let mut running: Vec<_> = running.collect();
        running.sort();
        running.iter().rev().skip(1).for_each(|&age| all.add(1, age));
        all.middle().max(Some(of_finished))
    }
}

pub fn is_overdue(age: Duration, threshold: Duration, median: Option<Duration>) -> bool {
    age > threshold && median.is_some_and(|median| age > median.saturating_mul(TIMES_THE_MEDIAN))
}

/// The warning about `what`, if it has stalled. A stopped process needs no peer to compare with.
pub fn warning(
    what: &str,
    sample: &WorkerSample,
    threshold: Duration,
    median: Option<Duration>,
) -> Option<String> {
    let (age, activity) = (sample.age(), sample.activity());
    let is_stopped = activity == Activity::Stopped && age > threshold;
    if activity == Activity::Idle || !is_stopped && !is_overdue(age, threshold, median) {
        return None;
    }
    let peers = median.map(|it| format!(", and the median of its peers is {}", units::brief(it)));
    let advice = match is_stopped {
        true => format!("To wake it, run on that node: pkill -CONT -g {}", sample.process_id),
        false => "It goes on, and so does all other work. To follow it, run: parhive stack".into(),
    };
    Some(format!(
        "{what} has run for {}{}. {}\n{advice}",
        units::brief(age),
        peers.unwrap_or_default(),
        sample.describe()
    ))
}

/// The spmd workers that were last seen in a long wait. Such workers run together, so they have no
/// finished times to compare with.
#[derive(Default)]
pub struct WaitingWorkers(BTreeSet<u32>);

impl WaitingWorkers {
    /// Takes in a sample of one `member` in a group of `size`, and returns any warning about it.
    pub fn check(
        &mut self,
        what: &str,
        (member, size): (u32, usize),
        sample: &WorkerSample,
        threshold: Duration,
    ) -> Option<String> {
        self.0.remove(&member);
        let do_all_others_wait = size > 1 && self.0.len() + 1 == size;
        let (is_waiting, is_overdue) = (sample.work == WAITING, sample.age() > threshold);
        if is_waiting && is_overdue && sample.activity() != Activity::Stopped {
            self.0.insert(member);
        }
        warning(what, sample, threshold, None).or_else(|| {
            (do_all_others_wait && !is_waiting && is_overdue).then(|| {
                format!(
                    "{what} has run for {}, and all others wait. {}\nIt goes on. To follow it, \
                     run: parhive stack",
                    units::brief(sample.age()),
                    sample.describe()
                )
            })
        })
    }
}

/// How a warning about this task begins, so that `parhive history` can pick it out of a job's log.
pub fn task_prefix(task: TaskId) -> String {
    format!("task {task} ")
}
#[cfg(test)]
mod tests {
    use super::*;

    fn is_reported(finished: &[u64], running: &[u64]) -> bool {
        let mut peers = DurationHistogram::default();
        finished.iter().for_each(|&seconds| peers.add(1, Duration::from_secs(seconds)));
        let ages = || running.iter().map(|&seconds| Duration::from_secs(seconds));
        is_overdue(ages().max().unwrap(), threshold(None), peers.median(ages()))
    }

    #[test]
    fn a_stall_takes_both_a_minute_and_ten_times_the_median() {
        assert!(is_reported(&[1], &[61]) && is_reported(&[1, 8, 900], &[81, 1]));
        assert!(!is_reported(&[1], &[59]) && !is_reported(&[1, 8, 900], &[79, 1]));
    }

    #[test]
    fn long_work_is_healthy_if_its_peers_are_long_too() {
        assert!(!is_reported(&[], &[9000, 1, 1]), "none has finished");
        assert!(!is_reported(&[1], &[500, 500, 500]), "only a quick one has finished");
        assert!(!is_reported(&[100], &[120, 1, 1, 1]), "the others have only just begun");
    }
}
