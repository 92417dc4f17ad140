//! Applies a client's changes of Octave's path to the path of a worker, which may have its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use parhive_store::files::{as_bytes, as_path};

/// Splits a path, dropping repeats and `.`: Octave keeps the current folder first by itself.
fn folders(path: &[u8]) -> Vec<&[u8]> {
    let mut seen = BTreeSet::from([&b""[..], b"."]);
    path.split(|&byte| byte == b':').filter(|folder| seen.insert(folder)).collect()
}

/// The folders that exist, as Octave will name them. A relative one is in the client's `folder`,
/// wherever the worker is.
pub fn resolve(path: &[u8], folder: &Path) -> Vec<u8> {
    let existing =
        folders(path).into_iter().flat_map(|entry| folder.join(as_path(entry)).canonicalize());
    existing.map(as_bytes).collect::<Vec<_>>().join(&b':')
}

/// The longest list of folders that are in the same order in both paths. Of two that have swapped,
/// the one that is now first counts as moved, as after `addpath`.
fn unmoved<'a>(before: &[&'a [u8]], now: &[&[u8]]) -> BTreeSet<&'a [u8]> {
    let places: BTreeMap<_, _> = before.iter().copied().zip(0..).collect();
    // A longest increasing subsequence: `ends[n]` is the lowest end of one of length n + 1.
    let (mut ends, mut previous) = (Vec::<usize>::new(), vec![None; before.len()]);
    for &place in now.iter().filter_map(|folder| places.get(folder)) {
        let length = ends.partition_point(|&end| end < place);
        previous[place] = ends[..length].last().copied();
        match ends.get_mut(length) {
            Some(end) => *end = place,
            None => ends.push(place),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&place| previous[place]);
    chain.map(|place| before[place]).collect()
}

/// The worker's `own` path, with the changes that lead from the client's path `before` to `now`.
pub fn merge(before: &[u8], now: &[u8], own: &[u8]) -> Vec<u8> {
    let (before, now, own) = (folders(before), folders(now), folders(own));
    let unmoved = unmoved(&before, &now);
    let clients: BTreeSet<_> = before.iter().chain(&now).collect();
    let stays = |folder: &&[u8]| unmoved.contains(folder) || !clients.contains(folder);
    let kept: Vec<_> = own.into_iter().filter(stays).collect();
    let is_kept: BTreeSet<_> = kept.iter().collect();

    // What the client has put first goes first. Each other new or moved folder goes before the
    // folder that it precedes on the client.
    let first = now.iter().take_while(|folder| !unmoved.contains(*folder)).count();
    let (mut ahead_of, mut last) = (BTreeMap::new(), Vec::new());
    for folder in &now[first..] {
        if !unmoved.contains(folder) {
            last.push(*folder);
        } else if is_kept.contains(folder) {
            ahead_of.insert(*folder, std::mem::take(&mut last));
        }
    }
    let mut merged = [&[&b"."[..]], &now[..first]].concat();
    for &folder in &kept {
        merged.extend(ahead_of.remove(folder).into_iter().flatten().chain([folder]));
    }
    [merged, last].concat().join(&b':')
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_sides_keep_their_changes() {
        for (before, now, own, merged) in [
            ("a:s", "n:a:s", ".:w:a:s", ".:n:w:a:s"),
            ("a:s", "a:s:n", ".:w:a:s:x", ".:w:a:s:x:n"),
            ("a:s", "a:n:s", ".:w:a:s", ".:w:a:n:s"),
            ("a:b:s", "b:s", ".:w:a:b:s", ".:w:b:s"),
            ("a:b:s", "b:a:s", ".:w:a:b:s", ".:b:w:a:s"),
            ("a:b:s", "b:s:a", ".:w:a:b:s", ".:w:b:s:a"),
            ("a:b:s", "n:a:b:s", ".:b:a:s", ".:n:b:a:s"),
            ("a:b:s", "a:n:b:s", ".:a:s", ".:a:n:s"),
            ("s", "w:w:s", ".:x:s:w", ".:w:x:s"),
            ("a:b:c:d", "d:n:b:a", ".:a:b:c:d", ".:d:n:b:a"),
        ] {
            let got = super::merge(before.as_bytes(), now.as_bytes(), own.as_bytes());
            assert_eq!(String::from_utf8_lossy(&got), merged, "{before} to {now}, on {own}");
        }
    }
}
