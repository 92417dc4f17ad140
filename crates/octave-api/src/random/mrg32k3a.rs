//! MRG32k3a, with the streams and substreams of L'Ecuyer, Simard, Chen and Kelton, "An
//! object-oriented random-number package with many long streams and substreams" (2002).

use std::sync::LazyLock;

/// The last three values of each of the two recurrences, oldest first.
pub type State = [u32; 6];
type Matrix = [[u64; 3]; 3];

const M1: u64 = 4_294_967_087;
const M2: u64 = 4_294_944_443;
const MODULI: [u64; 2] = [M1, M2];
/// Each matrix takes its recurrence one step on.
const STEP: [Matrix; 2] = [
    [[0, 1, 0], [0, 0, 1], [M1 - 810_728, 1_403_580, 0]],
    [[0, 1, 0], [0, 0, 1], [M2 - 1_370_589, 0, 527_612]],
];
const FIRST_STATE: State = [12_345; 6];
const STREAM_BITS: usize = 127;
const SUBSTREAM_BITS: usize = 76;

fn dot(row: [u64; 3], column: [u64; 3], modulus: u64) -> u64 {
    (0..3).map(|k| row[k] * column[k] % modulus).sum::<u64>() % modulus
}

/// Item `n` takes both recurrences 2^n steps on.
static JUMPS: LazyLock<Vec<[Matrix; 2]>> = LazyLock::new(|| {
    let square = |matrix: Matrix, modulus| {
        matrix.map(|row| [0, 1, 2].map(|k| dot(row, matrix.map(|other| other[k]), modulus)))
    };
    let double = |jump: &[Matrix; 2]| Some([0, 1].map(|half| square(jump[half], MODULI[half])));
    std::iter::successors(Some(STEP), double).take(STREAM_BITS + 64).collect()
});

fn apply(jump: &[Matrix; 2], state: State) -> State {
    std::array::from_fn(|k| {
        let half = k / 3;
        let values = [0, 1, 2].map(|age| state[3 * half + age].into());
        dot(jump[half][k % 3], values, MODULI[half]) as u32
    })
}

/// Goes `count` times 2^`bits` steps on.
fn advance(state: State, count: u64, bits: usize) -> State {
    let set_bits = (0..64).filter(|bit| count >> bit & 1 == 1);
    set_bits.fold(state, |state, bit| apply(&JUMPS[bits + bit], state))
}

/// The start of a substream, or its middle. Both numbers count from 0.
pub fn start(stream: u64, substream: u32, is_second_half: bool) -> State {
    let halves = 2 * u64::from(substream) + u64::from(is_second_half);
    advance(advance(FIRST_STATE, stream, STREAM_BITS), halves, SUBSTREAM_BITS - 1)
}

fn step(state: &mut State) -> f64 {
    let [a, b, c, d, e, f] = *state;
    let first = dot(STEP[0][2], [a, b, c].map(u64::from), M1);
    let second = dot(STEP[1][2], [d, e, f].map(u64::from), M2);
    *state = [b, c, first as u32, e, f, second as u32];
    let combined = if first > second { first - second } else { first + M1 - second };
    combined as f64 / (M1 + 1) as f64
}

/// Two steps make one number, as in the paper's increased precision: `randi` needs 53 bits.
pub fn uniform(state: &mut State) -> f64 {
    let sum = step(state) + step(state) / f64::from(1 << 24);
    sum.fract().max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The output of the authors' RngStreams package with its default seed.
    #[test]
    fn it_gives_the_published_numbers_streams_and_substreams() {
        let mut state = start(0, 0, false);
        for expected in [0.127_011_122_0, 0.318_527_565_4, 0.309_186_015_6] {
            assert!((step(&mut state) - expected).abs() < 1e-10);
        }
        assert_eq!(
            [start(1, 0, false), start(2, 0, false), start(0, 1, false)],
            [
                [3692455944, 1366884236, 2968912127, 335948734, 4161675175, 475798818],
                [1015873554, 1310354410, 2249465273, 994084013, 2912484720, 3876682925],
                [870504860, 2641697727, 884013853, 339352413, 2374306706, 3651603887],
            ]
        );
    }
}
