//! References to values that Octave keeps alive for Rust.

use std::sync::Mutex;

use parhive_core::lock;

/// A value's number in Octave's table of kept values. Dropping it releases the value.
pub struct KeptValue(pub u64);

/// The numbers of dropped values. Only Octave's thread may free a value, so they wait here for it.
static UNWANTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

impl Drop for KeptValue {
    fn drop(&mut self) {
        lock(&UNWANTED).push(self.0);
    }
}

pub fn take_unwanted() -> Vec<u64> {
    std::mem::take(&mut lock(&UNWANTED))
}
