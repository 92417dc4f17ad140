//! The letters that have arrived and are not yet taken. The oldest match is found in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Tag(u32),
    AnyTag,
    /// Of a collective. No tag matches it.
    Share,
}

/// `None` stands for any worker.
pub type Pattern = (Option<u32>, Label);

pub struct Shelf<T> {
    /// By order of arrival, each with its sender and label.
    items: BTreeMap<u64, (u32, Label, T)>,
    index: BTreeSet<(Pattern, u64)>,
    arrivals: u64,
}

fn patterns(from: u32, label: Label) -> impl Iterator<Item = Pattern> {
    let all =
        [(Some(from), label), (None, label), (Some(from), Label::AnyTag), (None, Label::AnyTag)];
    all.into_iter().take(if label == Label::Share { 1 } else { all.len() })
}

impl<T> Shelf<T> {
    pub fn new() -> Self {
        Self { items: BTreeMap::new(), index: BTreeSet::new(), arrivals: 0 }
    }

    pub fn put(&mut self, from: u32, label: Label, item: T) {
        self.arrivals += 1;
        self.index.extend(patterns(from, label).map(|pattern| (pattern, self.arrivals)));
        self.items.insert(self.arrivals, (from, label, item));
    }

    fn oldest(&self, pattern: Pattern) -> Option<u64> {
        self.index.range((pattern, 0)..=(pattern, u64::MAX)).next().map(|it| it.1)
    }

    pub fn peek(&self, pattern: Pattern) -> Option<(u32, Label)> {
        self.items.get(&self.oldest(pattern)?).map(|it| (it.0, it.1))
    }

    pub fn take(&mut self, pattern: Pattern) -> Option<(u32, Label, T)> {
        let arrival = self.oldest(pattern)?;
        let (from, label, item) = self.items.remove(&arrival)?;
        patterns(from, label).for_each(|pattern| _ = self.index.remove(&(pattern, arrival)));
        Some((from, label, item))
    }
}
