//! The messages that have arrived and that the code has not yet received. The oldest match for a
//! source and tag is found in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Tag(u32),
    AnyTag,
    /// A value within a collective. No tag matches it, not even `AnyTag`.
    Share,
}

/// A sender and a label to match. `None` stands for any sender.
pub type Pattern = (Option<u32>, Label);

pub struct Inbox<T> {
    /// By order of arrival, each with its sender and label.
    items: BTreeMap<u64, (u32, Label, T)>,
    index: BTreeSet<(Pattern, u64)>,
    arrivals: u64,
}

/// The patterns that match a message.
fn patterns(from: u32, label: Label) -> impl Iterator<Item = Pattern> {
    let all =
        [(Some(from), label), (None, label), (Some(from), Label::AnyTag), (None, Label::AnyTag)];
    all.into_iter().take(if label == Label::Share { 1 } else { all.len() })
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        Self { items: BTreeMap::new(), index: BTreeSet::new(), arrivals: 0 }
    }

    pub fn put(&mut self, from: u32, label: Label, item: T) {
        self.arrivals += 1;
        self.index.extend(patterns(from, label).map(|pattern| (pattern, self.arrivals)));
        self.items.insert(self.arrivals, (from, label, item));
    }

    fn oldest(&self, pattern: Pattern) -> Option<u64> {
        self.index.range((pattern, 0)..=(pattern, u64::MAX)).next().map(|&(_, arrival)| arrival)
    }

    /// The sender and label of the oldest match.
    pub fn peek(&self, pattern: Pattern) -> Option<(u32, Label)> {
        self.items.get(&self.oldest(pattern)?).map(|&(from, label, _)| (from, label))
    }

    pub fn take(&mut self, pattern: Pattern) -> Option<(u32, Label, T)> {
        let arrival = self.oldest(pattern)?;
        let (from, label, item) = self.items.remove(&arrival)?;
        patterns(from, label).for_each(|pattern| _ = self.index.remove(&(pattern, arrival)));
        Some((from, label, item))
    }
}
