//! The large arrays that loops have broadcast. Each stays on the workers as a constant, so that a
//! later loop need not send it again. An array is known by its address: C++ holds a
//! reference to it, so that memory is neither changed nor reused.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

use parhive_config::machine;
use parhive_core::{Result, lock};
use parhive_transport::Payload;

use crate::constant::Constant;

/// Each kept array takes a descriptor, and a round trip for a worker that lacks it.
const MAX_KEPT: usize = 16;
/// Each kept array is a second copy, and Octave makes a third for a moment when the array is written to.
static MAX_BYTES: LazyLock<u64> = LazyLock::new(|| machine::memory().min(usize::MAX as u64) / 10);

struct Broadcast {
    address: usize,
    bytes: u64,
    /// A loop holds it too for as long as it runs.
    constant: Arc<Constant>,
}

/// The least recently used comes first.
static KEPT: Mutex<VecDeque<Broadcast>> = Mutex::new(VecDeque::new());

pub fn find(address: usize) -> Option<Arc<Constant>> {
    let mut kept = lock(&KEPT);
    let found = kept.iter().position(|it| it.address == address).and_then(|it| kept.remove(it))?;
    let constant = found.constant.clone();
    kept.push_back(found);
    Some(constant)
}

pub fn is_kept(address: usize) -> bool {
    lock(&KEPT).iter().any(|it| it.address == address)
}

/// False if an array of this size must go with its loop instead.
pub fn make_room(bytes: u64) -> bool {
    let Some(room) = MAX_BYTES.checked_sub(bytes) else { return false };
    let mut kept = lock(&KEPT);
    while kept.len() >= MAX_KEPT || kept.iter().map(|it| it.bytes).sum::<u64>() > room {
        let Some(unused) = kept.iter().position(|it| Arc::strong_count(&it.constant) == 1) else {
            return false;
        };
        kept.remove(unused);
    }
    true
}

/// The `recipe` is a cell that holds the array.
pub fn keep(address: usize, recipe: Payload) -> Result<Arc<Constant>> {
    let (bytes, constant) = (recipe.size(), Constant::for_workers(recipe)?);
    lock(&KEPT).push_back(Broadcast { address, bytes, constant: constant.clone() });
    Ok(constant)
}

pub fn forget(address: usize) {
    lock(&KEPT).retain(|it| it.address != address);
}

pub(crate) fn forget_all() {
    lock(&KEPT).clear();
}
