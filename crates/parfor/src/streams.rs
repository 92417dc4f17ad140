//! Derives the random stream of an iteration, a future or a task from its client's generator.

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The finaliser of SplitMix64: a bijection in which each bit of the input changes half of the output.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

pub fn combine(key: u64, with: u64) -> u64 {
    mix(mix(key.wrapping_add(GOLDEN_RATIO)) ^ with)
}

/// Hashes the bytes. The result must be the same in every release, so that a seeded program keeps
/// its numbers.
pub fn digest(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    words.chain(rest.iter().map(|&byte| byte.into())).fold(bytes.len() as u64, combine)
}

/// Fills a Mersenne Twister's state. Octave's own seeding takes ten times as long.
pub fn seed_generator(key: u64, index: f64, state: &mut [u32]) {
    // Adding 0 makes -0 and 0 the same.
    let (mut counter, index) = (key, mix((index + 0.0).to_bits()));
    for pair in state.chunks_mut(2) {
        counter = counter.wrapping_add(GOLDEN_RATIO);
        let bits = mix(mix(counter) ^ index);
        pair[0] = bits as u32;
        pair[pair.len() - 1] = (bits >> 32) as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn neighbouring_keys_and_indices_share_no_part_of_their_state() {
        let mut pairs = BTreeSet::new();
        for (key, index) in (0..10).flat_map(|key| (-5..5).map(move |index| (key, index))) {
            let mut state = [0; 624];
            seed_generator(key, index.into(), &mut state);
            pairs.extend(state.as_chunks::<2>().0.iter().copied());
        }
        assert_eq!(pairs.len(), 100 * 312);
    }
}
