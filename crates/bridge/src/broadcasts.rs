//! Large arrays that stay on the workers between loops.

use std::sync::Arc;

use broadcasts::{
    forget as forget_broadcast, is_kept as is_broadcast_kept, make_room as make_room_for_broadcast,
};
use parhive_pool::broadcasts;
use parhive_pool::constant::Constant;

use crate::error::{Outcome, guarded};
use crate::payload::Writer;
use crate::value::export;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/payload.rs.h");
        include!("bridge/src/value.rs.h");
        type Writer = crate::payload::Writer;
        type Value = crate::value::ffi::Value;
    }

    extern "Rust" {
        type Broadcasts;
        fn new_broadcasts() -> Box<Broadcasts>;
        /// Returns the id of the array at this address, or 0 if the workers do not keep it.
        fn reuse(self: &mut Broadcasts, address: usize) -> u64;
        fn add(self: &mut Broadcasts, address: usize, recipe: &mut Writer) -> Result<u64>;
        fn make_room_for_broadcast(bytes: u64) -> bool;
        fn is_broadcast_kept(address: usize) -> bool;
        fn forget_broadcast(address: usize);
        /// On a worker, returns the array with this id.
        fn broadcast_value(id: u64) -> Result<Value>;
    }
}

/// The broadcast arrays that one loop uses.
#[derive(Default)]
pub struct Broadcasts(Vec<Arc<Constant>>);

pub fn new_broadcasts() -> Box<Broadcasts> {
    Box::default()
}

impl Broadcasts {
    pub fn reuse(&mut self, address: usize) -> u64 {
        broadcasts::find(address).map_or(0, |constant| self.0.push_mut(constant).id)
    }

    pub fn add(&mut self, address: usize, recipe: &mut Writer) -> Outcome<u64> {
        Ok(self.0.push_mut(broadcasts::keep(address, recipe.take()?)?).id)
    }
}

pub fn broadcast_value(id: u64) -> Outcome<ffi::Value> {
    guarded(|| Ok(export(Constant::with_id(id).array()?)))
}
