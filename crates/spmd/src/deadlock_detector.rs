//! Tells workers that can never go on from workers that are merely slow. No I/O and no clock.
//!
//! Each worker reports its status: what it waits for, and how many messages it has sent to and had
//! from each other worker. A status may be stale, and yet no conclusion is wrong. Among workers
//! that wait only for each other, the first to go on would need a message that its sender has
//! counted as sent, and that it has not counted as arrived itself. So the two counts would differ.

use std::collections::{BTreeMap, BTreeSet};

use parhive_core::{Error, ErrorId, units};
use parhive_protocol::spmd::{BlockedReceive, MessageCounts, WaitReport};

pub enum Conclusion {
    /// This worker is to raise the error.
    Fault(u32, Error),
    /// All workers have left the block, with this warning if any.
    Finished(Option<Error>),
}

pub struct DeadlockDetector {
    size: u32,
    /// Each worker's latest, by rank.
    statuses: BTreeMap<u32, WaitReport>,
    has_concluded: bool,
}

const SAME_COLLECTIVES: &str = "All workers must call the same collectives, in the same order.";

fn tally(of: &WaitReport, with: u32) -> MessageCounts {
    of.counts.get(&with).copied().unwrap_or_default()
}

pub fn collective_mismatch(detail: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorId::SpmdMismatch,
        format!("the workers' collectives do not match: {detail}. {SAME_COLLECTIVES}"),
    )
}

impl DeadlockDetector {
    pub fn new(size: u32) -> Self {
        Self { size, statuses: BTreeMap::new(), has_concluded: false }
    }

    /// Records a worker's status. Only one call returns a conclusion.
    pub fn on_status(&mut self, from: u32, status: WaitReport) -> Option<Conclusion> {
        self.statuses.insert(from, status);
        let conclusion = if self.has_concluded { None } else { self.conclude() };
        conclusion.inspect(|_| self.has_concluded = true)
    }

    fn waits(&self) -> impl Iterator<Item = (u32, &BlockedReceive)> {
        self.statuses.iter().filter_map(|(&rank, status)| Some((rank, status.wait.as_ref()?)))
    }

    fn conclude(&self) -> Option<Conclusion> {
        if self.waits().next().is_none() && self.statuses.len() == self.size as usize {
            return Some(match self.find_collective_mismatch() {
                Some((rank, error)) => Conclusion::Fault(rank, error),
                None => Conclusion::Finished(self.unreceived()),
            });
        }
        let stuck = self.stuck();
        let blamed = self.root_of(&stuck)?;
        Some(Conclusion::Fault(blamed, self.explain(blamed, &stuck)))
    }

    /// The waiting workers that no message can reach any more.
    fn stuck(&self) -> BTreeSet<u32> {
        let mut live: Vec<_> =
            (0..self.size).filter(|rank| !self.statuses.contains_key(rank)).collect();
        let mut waiters = BTreeMap::<Option<u32>, Vec<u32>>::new();
        for (rank, wait) in self.waits() {
            let own = &self.statuses[&rank];
            let mut sources =
                self.statuses.range(wait.source.map_or(0..=u32::MAX, |source| source..=source));
            match sources
                .any(|(&source, status)| tally(status, rank).sent != tally(own, source).arrived)
            {
                true => live.push(rank),
                false => waiters.entry(wait.source).or_default().push(rank),
            }
        }
        while let Some(rank) = live.pop() {
            live.extend(
                [Some(rank), None].iter().filter_map(|source| waiters.remove(source)).flatten(),
            );
        }
        waiters.into_values().flatten().collect()
    }

    fn wait_of(&self, rank: u32) -> Option<&BlockedReceive> {
        self.statuses.get(&rank)?.wait.as_ref()
    }

    /// The worker to blame: follows who waits for whom to the end of the chain, or into its cycle.
    fn root_of(&self, stuck: &BTreeSet<u32>) -> Option<u32> {
        let (mut rank, mut seen) = (*stuck.first()?, BTreeSet::new());
        while let Some(next) =
            self.wait_of(rank)?.source.filter(|source| stuck.contains(source) && seen.insert(rank))
        {
            rank = next;
        }
        Some(rank)
    }

    fn describe(&self, rank: u32) -> String {
        let Some(BlockedReceive { source, what, location: place, .. }) = self.wait_of(rank) else {
            return String::new();
        };
        let whom = match *source {
            Some(it) if it == rank => "itself".into(),
            Some(it) if self.wait_of(it).is_none() => {
                format!("worker {}, which has left the block", it + 1)
            }
            Some(it) => format!("worker {}", it + 1),
            None if self.size > 1 && self.waits().count() == 1 => {
                "any worker, and all have left the block".into()
            }
            None => "any worker".into(),
        };
        let at = if place.is_empty() { "" } else { " at " };
        format!("worker {} waits{at}{place} for {what} {whom}", rank + 1)
    }

    fn explain(&self, blamed: u32, stuck: &BTreeSet<u32>) -> Error {
        const SHOWN: usize = 8;
        let order =
            [blamed].into_iter().chain(stuck.iter().copied().filter(|&rank| rank != blamed));
        let mut lines: Vec<_> = order.take(SHOWN).map(|rank| self.describe(rank)).collect();
        lines.extend((stuck.len() > SHOWN).then(|| format!("{} more wait", stuck.len() - SHOWN)));
        let (lines, wait) = (lines.join("; "), self.wait_of(blamed).cloned().unwrap_or_default());
        let source = wait.source.and_then(|rank| self.statuses.get(&rank));
        let has_left = source
            .map_or(self.size > 1 && self.waits().count() == 1, |status| status.wait.is_none());
        let is_in_collective =
            |&rank: &u32| self.wait_of(rank).is_some_and(|wait| wait.is_collective);
        if wait.is_collective && (has_left || stuck.iter().all(is_in_collective)) {
            collective_mismatch(lines)
        } else if has_left {
            Error::new(
                ErrorId::SpmdWorkerLeft,
                format!("{lines}. Give each receive a send with the same tag."),
            )
        } else {
            Error::new(
                ErrorId::SpmdDeadlock,
                format!("deadlock: {lines}. Send before you receive, or use labSendReceive."),
            )
        }
    }

    /// A worker whose collectives differ from the first worker's. A broadcast's root waits for
    /// nobody, so only the end of the block can show that others did not join it.
    fn find_collective_mismatch(&self) -> Option<(u32, Error)> {
        let first = self.statuses.get(&0)?;
        let (&rank, other) =
            self.statuses.iter().find(|(_, status)| status.digest != first.digest)?;
        let history = |status: &WaitReport| match status.last_collective.number {
            0 => "none".into(),
            count => format!("{count}, and the last was {}", status.last_collective.name),
        };
        let detail = format!(
            "worker 1 has called {}; worker {} has called {}",
            history(first),
            rank + 1,
            history(other)
        );
        Some((rank, collective_mismatch(detail)))
    }

    /// The warning for messages that were sent and never received.
    fn unreceived(&self) -> Option<Error> {
        let pairs = self.statuses.iter().flat_map(|(&from, status)| {
            status.counts.iter().map(move |(&to, tally)| (from, to, tally.user_sent))
        });
        let mut lost = pairs
            .filter_map(|(from, to, posted)| {
                let left =
                    posted.saturating_sub(tally(self.statuses.get(&to)?, from).user_received);
                (left > 0).then(|| {
                    format!(
                        "{} from worker {} to worker {}",
                        units::count(left, "message"),
                        from + 1,
                        to + 1
                    )
                })
            })
            .peekable();
        lost.peek()?;
        let message = format!(
            "these were never received, and are dropped: {}. Give each send a receive.",
            units::some_of(lost, ", ")
        );
        Some(Error::new(ErrorId::SpmdUnreceived, message))
    }
}

#[cfg(test)]
mod tests;
