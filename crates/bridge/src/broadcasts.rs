//! Large arrays that stay on the workers between loops.

use std::sync::Arc;

pub use broadcasts::{
    forget as forget_broadcast, is_kept as is_broadcast_kept, make_room as make_room_for_broadcast,
};
use parhive_pool::broadcasts;
use parhive_pool::constant::Constant;

use crate::api::export;
use crate::payload::Writer;
use crate::{Outcome, ffi, guarded};

/// Those that one loop uses.
#[derive(Default)]
pub struct Broadcasts(Vec<Arc<Constant>>);

pub fn new_broadcasts() -> Box<Broadcasts> {
    Box::default()
}

impl Broadcasts {
    pub fn reuse(&mut self, address: usize) -> u64 {
        broadcasts::find(address).map_or(0, |it| self.0.push_mut(it).id)
    }

    pub fn add(&mut self, address: usize, recipe: &mut Writer) -> Outcome<u64> {
        Ok(self.0.push_mut(broadcasts::keep(address, recipe.take()?)?).id)
    }
}

pub fn broadcast_value(id: u64) -> Outcome<ffi::Value> {
    guarded(|| Ok(export(Constant::with_id(id).array()?)))
}
