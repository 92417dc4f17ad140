//! A least-recently-used cache of large values, keyed by their digests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct CacheLimits {
    pub values: usize,
    /// The most recent value stays even if it alone is larger.
    pub bytes: u64,
    pub unused_for: Duration,
}

struct Entry<V> {
    digest: Vec<u8>,
    size: u64,
    used: Instant,
    value: V,
}

/// With `V = ()`, it tracks the values that a peer holds.
pub struct ValueCache<V> {
    limits: CacheLimits,
    /// The least recently used comes first.
    entries: VecDeque<Entry<V>>,
}

impl<V> ValueCache<V> {
    pub fn new(limits: CacheLimits) -> Self {
        Self { limits, entries: VecDeque::new() }
    }

    /// Does not count as a use.
    pub fn peek(&self, digest: &[u8]) -> Option<&V> {
        self.entries.iter().find(|entry| entry.digest == digest).map(|entry| &entry.value)
    }

    /// Stores `value` as the most recently used. Returns whether its digest was cached already.
    pub fn insert(&mut self, digest: &[u8], size: u64, value: V) -> bool {
        let index = self.entries.iter().position(|entry| entry.digest == digest);
        let earlier = index.and_then(|index| self.entries.remove(index));
        self.entries.push_back(Entry { digest: digest.into(), size, used: Instant::now(), value });
        earlier.is_some()
    }

    /// Drops the values that are over the limits, and returns their digests.
    pub fn evict(&mut self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.evict_one()).collect()
    }

    fn evict_one(&mut self) -> Option<Vec<u8>> {
        let (count, limits) = (self.entries.len(), self.limits);
        let bytes: u64 = self.entries.iter().map(|entry| entry.size).sum();
        let is_full = count > limits.values || count > 1 && bytes > limits.bytes;
        self.entries
            .pop_front_if(|oldest| is_full || oldest.used.elapsed() > limits.unused_for)
            .map(|oldest| oldest.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: CacheLimits = CacheLimits { values: 2, bytes: 10, unused_for: Duration::MAX };

    #[test]
    fn the_least_recently_used_value_goes_first() {
        let mut cache = ValueCache::new(LIMITS);
        let hits = [b"a", b"b", b"a", b"c"].map(|digest| cache.insert(digest, 1, digest[0]));
        assert_eq!(hits, [false, false, true, false]);
        assert_eq!(cache.evict(), [b"b"]);
        assert_eq!([cache.peek(b"a"), cache.peek(b"b")], [Some(&b'a'), None]);
    }

    #[test]
    fn the_latest_value_stays_however_large() {
        let mut cache = ValueCache::new(LIMITS);
        cache.insert(b"small", 1, ());
        cache.insert(b"large", 100, ());
        assert_eq!(cache.evict(), [b"small"]);
    }
}
