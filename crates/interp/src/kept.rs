//! Values that Octave holds on behalf of Rust.

use std::sync::Mutex;

use parhive_core::lock;

/// The number of a live value that Octave holds for as long as this exists.
pub struct Kept(pub u64);

/// Only Octave's thread may let go of a value.
static UNWANTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

impl Drop for Kept {
    fn drop(&mut self) {
        lock(&UNWANTED).push(self.0);
    }
}

pub fn take_unwanted() -> Vec<u64> {
    std::mem::take(&mut lock(&UNWANTED))
}
