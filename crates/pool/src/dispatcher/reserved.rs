//! The dispatcher's side of a reservation. A pool has at most one, which gets each worker that it
//! wants as soon as no future waits for that worker.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parhive_core::Result;
use parhive_core::model::WorkerSample;
use parhive_protocol::node::{ChunkSize, ToNode, WorkerDeath};
use parhive_protocol::worker::{FromWorker, ToWorker};
use parhive_transport::Payload;

use super::Dispatcher;
use super::worker_table::{Worker, WorkerId, WorkerState};
use crate::environment::Environment;

/// What the holder of a reservation is told, in the order in which it happened.
pub enum Event {
    /// The worker is now reserved.
    Ready {
        worker: WorkerId,
        last_chunk: u32,
    },
    Report(WorkerId, FromWorker, Payload),
    TakenBack(WorkerId, ChunkSize),
    Died(WorkerId, WorkerDeath),
    Examined(WorkerId, Box<WorkerSample>),
    Output {
        slot: Option<usize>,
        is_stderr: bool,
        text: Payload,
    },
    /// All output up to [`Dispatcher::settle`] has come.
    Settled,
}

/// The workers that a reservation is for.
pub enum Wanted {
    AtMost(usize),
    /// In rising order.
    Slots(Vec<usize>),
}

pub(super) struct Reservation {
    wanted: Wanted,
    /// How many workers it has.
    count: usize,
    events: VecDeque<Event>,
}

impl Reservation {
    /// Takes an available worker if it is wanted.
    pub fn offer(&mut self, worker: &mut Worker) {
        let is_wanted = match &self.wanted {
            Wanted::AtMost(most) => self.count < *most,
            Wanted::Slots(slots) => slots.binary_search(&worker.id.slot).is_ok(),
        };
        if is_wanted {
            worker.state = WorkerState::Reserved { is_used: false, pending_replies: 0 };
            self.count += 1;
            self.events
                .push_back(Event::Ready { worker: worker.id, last_chunk: worker.last_chunk });
        }
    }
}

impl Dispatcher {
    pub fn reserve(&mut self, wanted: Wanted) -> Result<()> {
        self.reservation = Some(Reservation { wanted, count: 0, events: VecDeque::new() });
        self.last_side_effect = None;
        self.advance_all()
    }

    pub fn release(&mut self) -> Result<()> {
        (self.reservation, self.last_used) = (None, Instant::now());
        for worker in self.table.workers_mut() {
            if let WorkerState::Reserved { is_used, .. } = worker.state {
                worker.state = WorkerState::Idle;
                if is_used {
                    worker.send(ToWorker::End(()), &Payload::default())?;
                }
            }
        }
        self.advance_all()
    }

    pub fn has_reservation(&self) -> bool {
        self.reservation.is_some()
    }

    /// How many workers the reservation can have at once.
    pub fn reservation_capacity(&self) -> usize {
        match self.reservation.as_ref().map(|reservation| &reservation.wanted) {
            Some(Wanted::AtMost(most)) => self.size().min(*most),
            Some(Wanted::Slots(slots)) => slots.len(),
            None => 0,
        }
    }

    /// If so, no queued future can start before the reservation ends.
    pub fn are_all_reserved(&self) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| reservation.count == self.size())
    }

    pub fn reserved_workers(&self) -> impl Iterator<Item = WorkerId> {
        self.table.workers().filter(|worker| worker.is_reserved()).map(|worker| worker.id)
    }

    pub(super) fn reserved_mut(&mut self, id: WorkerId) -> Option<&mut Worker> {
        self.table.get_mut(id).filter(|worker| worker.is_reserved())
    }

    /// Whether the worker has been sent anything under this reservation.
    pub fn has_used(&self, id: WorkerId) -> bool {
        let state = self.table.get(id).map(|worker| &worker.state);
        matches!(state, Some(WorkerState::Reserved { is_used: true, .. }))
    }

    /// Whether a worker owes a reply, or the holder has yet to read a reply or a death.
    pub fn awaits_replies(&self) -> bool {
        let mut unread = self.reservation.iter().flat_map(|reservation| &reservation.events);
        unread.any(|event| matches!(event, Event::Report(..) | Event::Died(..)))
            || self.table.workers().any(Worker::owes_reply)
    }

    pub fn has_event(&self) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| !reservation.events.is_empty())
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.reservation.as_mut()?.events.pop_front()
    }

    pub(super) fn push_event(&mut self, event: Event) {
        if let Some(reservation) = &mut self.reservation {
            reservation.count -= usize::from(matches!(event, Event::Died(..)));
            reservation.events.push_back(event);
        }
    }

    /// An order for a dead worker is dropped: its [`Event::Died`] is already in the queue.
    pub fn send_to_reserved(
        &mut self,
        id: WorkerId,
        environment: &Arc<Environment>,
        order: ToWorker,
        payload: &Payload,
    ) -> Result<()> {
        let Some(worker) = self.table.get_mut(id) else { return Ok(()) };
        let WorkerState::Reserved { is_used, pending_replies } = &mut worker.state else {
            return Ok(());
        };
        *is_used = true;
        *pending_replies += u32::from(order.expects_reply());
        if let ToWorker::Chunk(chunk) = &order {
            worker.last_chunk = chunk.id;
        }
        worker.send_environment(environment)?;
        worker.send(order, payload)
    }

    /// Sends the node an order about this worker, unless the worker has died.
    pub fn send_to_node_about(
        &self,
        id: WorkerId,
        order: impl FnOnce(u32) -> ToNode,
    ) -> Result<()> {
        self.table.get(id).map_or(Ok(()), |_| self.node.send(order(id.number)))
    }

    /// Sends the node an order about each worker that owes a reply.
    pub fn send_to_node_about_busy(&self, order: fn(u32) -> ToNode) -> Result<()> {
        let mut busy = self.table.workers().filter(|worker| worker.owes_reply());
        busy.try_for_each(|worker| self.node.send(order(worker.id.number)))
    }

    /// Asks the node for the rest of the workers' output, which [`Event::Settled`] follows.
    pub fn settle(&mut self) -> Result<()> {
        self.table.workers_mut().for_each(|worker| worker.last_chunk = 0);
        self.node.send(ToNode::FlushOutput(()))
    }
}
