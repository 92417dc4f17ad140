//! Threefry-4x64-20, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
//! 1, 2, 3" (2011).

const ROUNDS: usize = 20;
const KEY_PARITY: u64 = 0x1bd1_1bda_a9fc_1a22;
const ROTATIONS: [[u32; 2]; 8] =
    [[14, 16], [52, 57], [23, 40], [5, 37], [25, 33], [46, 12], [58, 22], [32, 32]];

pub fn block(counter: [u64; 4], key: [u64; 4]) -> [u64; 4] {
    let [k0, k1, k2, k3] = key;
    let schedule = [k0, k1, k2, k3, KEY_PARITY ^ k0 ^ k1 ^ k2 ^ k3];
    let inject_key = |words: [u64; 4], number: usize| {
        let mut sum: [u64; 4] =
            std::array::from_fn(|k| words[k].wrapping_add(schedule[(number + k) % 5]));
        sum[3] = sum[3].wrapping_add(number as u64);
        sum
    };
    let mix = |left: u64, right: u64, by: u32| {
        let sum = left.wrapping_add(right);
        (sum, right.rotate_left(by) ^ sum)
    };
    (0..ROUNDS).fold(inject_key(counter, 0), |[a, b, c, d], round| {
        let [first, second] = ROTATIONS[round % ROTATIONS.len()];
        let ((a, b), (c, d)) = (mix(a, b, first), mix(c, d, second));
        let permuted = [a, d, c, b];
        if round % 4 == 3 { inject_key(permuted, round / 4 + 1) } else { permuted }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers that the authors publish with Random123.
    #[test]
    fn it_gives_the_published_answers() {
        assert_eq!(
            block([0; 4], [0; 4]),
            [0x09218ebde6c85537, 0x55941f5266d86105, 0x4bd25e16282434dc, 0xee29ec846bd2e40b]
        );
        assert_eq!(
            block(
                [0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0, 0x082efa98ec4e6c89],
                [0x452821e638d01377, 0xbe5466cf34e90c6c, 0xbe5466cf34e90c6c, 0xc0ac29b7c97c50dd]
            ),
            [0xa7e8fde591651bd9, 0xbaafd0c30138319b, 0x84a5c1a729e685b9, 0x901d406ccebc1ba4]
        );
    }
}
