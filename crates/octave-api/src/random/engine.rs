//! The generators that can take the place of Octave's Mersenne Twister in `rand` and `randn`.
//!
//! An engine's words are appended to the twister's state. So whatever saves and restores that state
//! with `rand('state')` keeps the engine too.

use rand_philox::philox4x32_10;

use super::{mrg32k3a, threefry};

/// The last words of a state that has an engine.
const MARK: [u32; 2] = [0x7061_7268, 0x6976_6531];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Threefry,
    Philox,
    Mrg32k3a,
}

impl Algorithm {
    const ALL: [Self; 3] = [Self::Threefry, Self::Philox, Self::Mrg32k3a];

    /// Its names in `rng` and in `RandStream`.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Threefry => ["threefry", "threefry4x64_20"],
            Self::Philox => ["philox", "philox4x32_10"],
            Self::Mrg32k3a => ["combRecursive", "mrg32k3a"],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|algorithm| algorithm.names().contains(&name))
    }
}

/// Names a sequence of numbers. `index` and `substream` count from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sequence {
    pub algorithm: Algorithm,
    pub seed: u32,
    pub index: u32,
    pub substream: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Engine {
    pub sequence: Sequence,
    /// For MRG32k3a, its state. For the others: the two halves of the count of numbers drawn, and
    /// then 1 for `randn`.
    position: [u32; 6],
}

/// Neither 0 nor 1, as `rand` promises.
fn to_open_unit(bits: u64) -> f64 {
    ((bits >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

impl Engine {
    pub const WORDS: usize = 12;

    /// `randn` has a part of the substream to itself, since Octave's generators are independent.
    pub fn new(sequence: Sequence, is_for_randn: bool) -> Self {
        let Sequence { algorithm, seed, index, substream } = sequence;
        let stream = u64::from(seed) << 32 | u64::from(index - 1);
        let position = match algorithm {
            Algorithm::Mrg32k3a => mrg32k3a::start(stream, substream - 1, is_for_randn),
            _ => [0, 0, is_for_randn.into(), 0, 0, 0],
        };
        Self { sequence, position }
    }

    pub fn to_words(self) -> [u32; Self::WORDS] {
        let Sequence { algorithm, seed, index, substream } = self.sequence;
        let [a, b, c, d, e, f] = self.position;
        [algorithm as u32, seed, index, substream, a, b, c, d, e, f, MARK[0], MARK[1]]
    }

    pub fn from_words(words: [u32; Self::WORDS]) -> Option<Self> {
        let [algorithm, seed, index @ (1..), substream @ (1..), a, b, c, d, e, f, mark @ ..] =
            words
        else {
            return None;
        };
        let algorithm = *Algorithm::ALL.get(algorithm as usize).filter(|_| mark == MARK)?;
        let sequence = Sequence { algorithm, seed, index, substream };
        Some(Self { sequence, position: [a, b, c, d, e, f] })
    }

    pub fn at_end_of(state: &[f64]) -> Option<Self> {
        Self::from_words(state.last_chunk()?.map(|word| word as u32))
    }

    /// Draws uniform numbers.
    pub fn fill(&mut self, numbers: &mut [f64]) {
        let Sequence { algorithm, seed, index, substream } = self.sequence;
        let (stream, substream, lane) = (index - 1, substream - 1, self.position[2]);
        match algorithm {
            Algorithm::Mrg32k3a => numbers.fill_with(|| mrg32k3a::uniform(&mut self.position)),
            Algorithm::Threefry => self.fill_from_blocks(numbers, |block| {
                let counter = [block, substream.into(), lane.into(), 0];
                threefry::block(counter, [seed.into(), stream.into(), 0, 0])
            }),
            Algorithm::Philox => self.fill_from_blocks(numbers, |block| {
                let counter = [block as u32, (block >> 32) as u32, substream, lane];
                let [a, b, c, d] = philox4x32_10(counter, [seed, stream]).map(u64::from);
                [a << 32 | b, c << 32 | d]
            }),
        }
    }

    fn fill_from_blocks<const N: usize>(
        &mut self,
        numbers: &mut [f64],
        block: impl Fn(u64) -> [u64; N],
    ) {
        let drawn = u64::from(self.position[0]) | u64::from(self.position[1]) << 32;
        let words = (drawn / N as u64..).flat_map(block).skip((drawn % N as u64) as usize);
        numbers.iter_mut().zip(words).for_each(|(number, bits)| *number = to_open_unit(bits));
        let drawn = drawn.wrapping_add(numbers.len() as u64);
        (self.position[0], self.position[1]) = (drawn as u32, (drawn >> 32) as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(engine: &mut Engine, count: usize) -> Vec<f64> {
        let mut numbers = vec![0.0; count];
        engine.fill(&mut numbers);
        numbers
    }

    /// The known answers that its authors publish with Random123.
    #[test]
    fn the_librarys_philox_gives_the_published_answers() {
        assert_eq!(philox4x32_10([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(
            philox4x32_10(
                [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
                [0xa4093822, 0x299f31d0]
            ),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }

    #[test]
    fn a_sequence_is_the_same_however_it_is_cut_and_stored() {
        for algorithm in Algorithm::ALL {
            let mut engine =
                Engine::new(Sequence { algorithm, seed: 7, index: 2, substream: 3 }, true);
            let (whole, mut pieces) = (draw(&mut { engine }, 15), Vec::new());
            for count in 0..=5 {
                pieces.extend(draw(&mut engine, count));
                engine = Engine::from_words(engine.to_words()).unwrap();
            }
            assert_eq!(pieces, whole);
        }
    }
}
