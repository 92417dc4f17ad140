//! The futures that wait for any worker. Those of each part of the pool are kept apart, so that a
//! worker finds its next one without passing over the others.

use std::collections::BTreeMap;

use super::calls::Call;
use crate::SlotSet;

/// No group is empty. Each holds its calls by the future's id.
#[derive(Default)]
pub struct CallQueue(Vec<(SlotSet, BTreeMap<u64, Call>)>);

impl CallQueue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.0.iter().flat_map(|(_, calls)| calls.values())
    }

    pub fn get(&self, id: u64) -> Option<&Call> {
        self.0.iter().find_map(|(_, calls)| calls.get(&id))
    }

    pub fn push(&mut self, call: Call) {
        match self.0.iter_mut().find(|(slots, _)| *slots == call.order.slots) {
            Some((_, calls)) => _ = calls.insert(call.id(), call),
            None => self.0.push((call.order.slots.clone(), [(call.id(), call)].into())),
        }
    }

    /// The id of the oldest future that may run in this slot.
    pub fn first_for(&self, slot: usize) -> Option<u64> {
        let usable = self.0.iter().filter(|(slots, _)| slots.contains(slot));
        usable.filter_map(|(_, calls)| calls.keys().next().copied()).min()
    }

    pub fn remove(&mut self, id: u64) -> Option<Call> {
        let call = self.0.iter_mut().find_map(|(_, calls)| calls.remove(&id));
        self.0.retain(|(_, calls)| !calls.is_empty());
        call
    }
}
