//! `RandStream`, and `rng` with MATLAB's generators.

pub mod engine;
pub mod global;
mod mrg32k3a;
pub mod stream;
mod threefry;
