//! Seeded damage to real input. `PARHIVE_FUZZ` multiplies the number of cases, and changes the seed.

use fastrand::Rng;

const AWKWARD: [&[u8]; 12] = [
    b"\0",
    b"\r\n",
    b"-1",
    b"[",
    b"]",
    b"|",
    "é".as_bytes(),
    b"18446744073709551615",
    b"4294967295",
    b"\xff\xff\xff\xff\x0f",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xef\xbb\xbf",
];

pub fn cases(usual: u64) -> impl Iterator<Item = Rng> {
    let factor = std::env::var("PARHIVE_FUZZ").map_or(1, |it| it.parse().unwrap());
    (0..usual * factor).map(move |case| Rng::with_seed(factor << 32 | case))
}

pub fn mutated(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..12)).min(bytes.len());
        match random.u8(..8) {
            0 => drop(bytes.drain(start..end)),
            1 => bytes.truncate(start),
            2 => drop(bytes.splice(start..start, bytes[start..end].repeat(random.usize(..300)))),
            3 | 4 => drop(bytes.splice(start..start, random.choice(AWKWARD).unwrap().to_vec())),
            _ => bytes.get_mut(start).into_iter().for_each(|it| *it ^= 1 << random.u8(..8)),
        }
    }
    bytes
}
