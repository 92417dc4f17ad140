//! Tells workers that can never go on from workers that are merely slow. No I/O and no clock.
//!
//! A standing may be stale, and yet no ruling is wrong. Among workers that wait only for each
//! other, the first to go on would need a letter that its sender's standing has counted as sent,
//! and its own as not arrived.

use std::collections::{BTreeMap, BTreeSet};

use parhive_core::{Error, ErrorId, units};
use parhive_protocol::spmd::{Standing, Tally, Wait};

pub enum Ruling {
    /// This worker is to raise the error.
    Fault(u32, Error),
    /// All have left the block, with this warning.
    Over(Option<Error>),
}

pub struct Referee {
    size: u32,
    standings: BTreeMap<u32, Standing>,
    has_ruled: bool,
}

const SAME_COLLECTIVES: &str = "All workers must call the same collectives, in the same order.";

fn tally(of: &Standing, with: u32) -> Tally {
    of.tallies.get(&with).copied().unwrap_or_default()
}

pub fn collective_mismatch(detail: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorId::SpmdMismatch,
        format!("the workers' collectives do not match: {detail}. {SAME_COLLECTIVES}"),
    )
}

impl Referee {
    pub fn new(size: u32) -> Self {
        Self { size, standings: BTreeMap::new(), has_ruled: false }
    }

    /// It rules once.
    pub fn hear(&mut self, from: u32, standing: Standing) -> Option<Ruling> {
        self.standings.insert(from, standing);
        let ruling = if self.has_ruled { None } else { self.rule() };
        ruling.inspect(|_| self.has_ruled = true)
    }

    fn waits(&self) -> impl Iterator<Item = (u32, &Wait)> {
        self.standings.iter().filter_map(|(&rank, it)| Some((rank, it.wait.as_ref()?)))
    }

    fn rule(&self) -> Option<Ruling> {
        if self.waits().next().is_none() && self.standings.len() == self.size as usize {
            return Some(match self.odd_one_out() {
                Some((rank, error)) => Ruling::Fault(rank, error),
                None => Ruling::Over(self.unreceived()),
            });
        }
        let stuck = self.stuck();
        let blamed = self.root_of(&stuck)?;
        Some(Ruling::Fault(blamed, self.explain(blamed, &stuck)))
    }

    /// The workers that no letter can reach any more.
    fn stuck(&self) -> BTreeSet<u32> {
        let mut live: Vec<_> =
            (0..self.size).filter(|it| !self.standings.contains_key(it)).collect();
        let mut waiters = BTreeMap::<Option<u32>, Vec<u32>>::new();
        for (rank, wait) in self.waits() {
            let own = &self.standings[&rank];
            let mut sources = self.standings.range(wait.source.map_or(0..=u32::MAX, |it| it..=it));
            match sources.any(|(&source, its)| tally(its, rank).sent != tally(own, source).arrived)
            {
                true => live.push(rank),
                false => waiters.entry(wait.source).or_default().push(rank),
            }
        }
        while let Some(rank) = live.pop() {
            live.extend([Some(rank), None].iter().filter_map(|it| waiters.remove(it)).flatten());
        }
        waiters.into_values().flatten().collect()
    }

    fn wait_of(&self, rank: u32) -> Option<&Wait> {
        self.standings.get(&rank)?.wait.as_ref()
    }

    /// Follows the waits to their end, or into their circle.
    fn root_of(&self, stuck: &BTreeSet<u32>) -> Option<u32> {
        let (mut rank, mut seen) = (*stuck.first()?, BTreeSet::new());
        while let Some(next) =
            self.wait_of(rank)?.source.filter(|it| stuck.contains(it) && seen.insert(rank))
        {
            rank = next;
        }
        Some(rank)
    }

    fn describe(&self, rank: u32) -> String {
        let Some(Wait { source, what, place, .. }) = self.wait_of(rank) else {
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
        let order = [blamed].into_iter().chain(stuck.iter().copied().filter(|&it| it != blamed));
        let mut lines: Vec<_> = order.take(SHOWN).map(|rank| self.describe(rank)).collect();
        lines.extend((stuck.len() > SHOWN).then(|| format!("{} more wait", stuck.len() - SHOWN)));
        let (lines, wait) = (lines.join("; "), self.wait_of(blamed).cloned().unwrap_or_default());
        let source = wait.source.and_then(|it| self.standings.get(&it));
        let has_left =
            source.map_or(self.size > 1 && self.waits().count() == 1, |it| it.wait.is_none());
        let is_in_collective = |&rank: &u32| self.wait_of(rank).is_some_and(|it| it.is_collective);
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

    /// A broadcast's root waits for nobody, so only the end can show that others did not join it.
    fn odd_one_out(&self) -> Option<(u32, Error)> {
        let first = self.standings.get(&0)?;
        let (&rank, other) = self.standings.iter().find(|(_, it)| it.digest != first.digest)?;
        let history = |it: &Standing| match it.round.number {
            0 => "none".into(),
            count => format!("{count}, and the last was {}", it.round.name),
        };
        let detail = format!(
            "worker 1 has called {}; worker {} has called {}",
            history(first),
            rank + 1,
            history(other)
        );
        Some((rank, collective_mismatch(detail)))
    }

    fn unreceived(&self) -> Option<Error> {
        let pairs = self.standings.iter().flat_map(|(&from, its)| {
            its.tallies.iter().map(move |(&to, it)| (from, to, it.posted))
        });
        let mut lost = pairs
            .filter_map(|(from, to, posted)| {
                let left = posted.saturating_sub(tally(self.standings.get(&to)?, from).taken);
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
