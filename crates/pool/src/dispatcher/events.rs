//! What a pool's node, workers and timer say.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Instant;

use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_interp::value::MAX_WORKERS;
use parhive_protocol::node::{FromNode, PostMortem, Ready, ToNode};
use parhive_protocol::worker::FromWorker;
use parhive_transport::{Packet, Payload};

use super::replay::Replay;
use super::{Dispatcher, Duty, Event, NODE, TIMER, Worker};
use crate::node::lost;
use crate::peer::{Peer, Receipt};
use crate::worker_process::Life;
use crate::{callbacks, constant, queue, state_requests};

/// Of one worker, before the others get their turn.
const MOST_POSTS_AT_ONCE: usize = 64;

impl Dispatcher {
    /// Any error closes the pool.
    pub fn hear(&mut self, source: u32) -> Result<()> {
        match source {
            NODE => self.hear_node(),
            TIMER => self.hear_timer(),
            slot if (slot as usize) < self.slots.len() => self.hear_worker(slot as usize, false),
            _ => Ok(()),
        }
    }

    fn hear_timer(&mut self) -> Result<()> {
        for worker in self.slots.iter_mut().filter_map(|slot| slot.worker.as_mut()) {
            if let Duty::Stopping { kill_at, may_have_missed, is_signalled, owes_report } =
                &mut worker.duty
                && kill_at.take_if(|time| *time <= Instant::now()).is_some()
            {
                match *may_have_missed && *is_signalled && *owes_report {
                    true => worker.stop(&self.node)?,
                    false => self.node.tell(ToNode::Kill(worker.number))?,
                }
            }
        }
        self.stop_overdue_repeats()?;
        if self.idle_time_left().is_zero() {
            let timeout = units::duration(self.idle_timeout);
            fail!(
                ErrorId::PoolIdle,
                "the pool has closed, since it was idle for its IdleTimeout of {timeout}. Open \
                 another with parpool."
            );
        }
        self.keep_vigil()?;
        self.set_timer()
    }

    fn hear_worker(&mut self, slot: usize, to_the_end: bool) -> Result<()> {
        let Some(Worker { peer: Some(peer), number, .. }) = &self.slots[slot].worker else {
            return Ok(());
        };
        let (peer, number) = (peer.clone(), *number);
        peer.flush().map_err(lost)?;
        for _ in 0..if to_the_end { usize::MAX } else { MOST_POSTS_AT_ONCE } {
            let Packet { message, payload, .. } = match peer.try_receive() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Ok(None) => {
                    self.slots[slot].worker.iter_mut().for_each(|worker| worker.peer = None);
                    // Without its socket it is of no use, even if it lives.
                    return self.node.tell(ToNode::Kill(number));
                }
                Ok(Some(packet)) => packet,
                Err(error) => return Err(lost(error)),
            };
            match message.body {
                // The queue has had this value from the call's first run.
                Some(FromWorker::Post(_)) if self.is_repeating(slot) => {
                    drop(Receipt::new(&peer, payload.size()));
                }
                Some(FromWorker::SetUp(what)) => _ = self.slots[slot].set_up_by_blocks.insert(what),
                Some(FromWorker::Post(queue)) => queue::arrive(queue, payload, &peer)?,
                Some(FromWorker::Hosts(queue)) => queue::route_to(queue, &peer),
                Some(FromWorker::NeedConstant(id)) => constant::supply(id, &peer).map_err(lost)?,
                Some(FromWorker::NeedState(request)) => {
                    state_requests::arrive(&peer, request, payload).map_err(lost)?;
                }
                Some(FromWorker::SideEffect(iteration)) => {
                    self.last_side_effect = self.last_side_effect.max(Some(iteration));
                }
                Some(report) => {
                    self.hear_report(slot, report, payload)?;
                    if !to_the_end {
                        break;
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    fn hear_report(&mut self, slot: usize, report: FromWorker, payload: Payload) -> Result<()> {
        let Some(worker) = self.lent(slot) else { return self.hear_of_call(slot, report, payload) };
        match report {
            // A command that a future left running.
            FromWorker::Printed(()) => return Ok(()),
            FromWorker::Done(_) => {}
            // It may have failed to take the environment on.
            _ => worker.environment = None,
        }
        self.tell_loop(Event::Report(slot, report, payload));
        Ok(())
    }

    fn tell_loop(&mut self, event: Event) {
        self.loan.as_mut().map(|loan| loan.events.push_back(event)).unwrap_or_default();
    }

    fn slot_of(&self, number: u32) -> Option<usize> {
        self.slots
            .iter()
            .position(|slot| slot.worker.as_ref().is_some_and(|it| it.number == number))
    }

    fn hear_node(&mut self) -> Result<()> {
        let Some(Packet { message, payload, mut descriptors }) = self.node.try_receive()? else {
            return Ok(());
        };
        match message.body {
            Some(FromNode::Granted(grant)) => {
                self.slots.resize_with((grant.slots as usize).min(MAX_WORKERS), Default::default);
                (self.grant, self.obstacle) = (Some(grant), String::new());
            }
            Some(FromNode::Ready(ready)) => {
                let Some(socket) = descriptors.pop() else {
                    fail!(
                        ErrorId::PoolLost,
                        "too many files are open for this pool. Raise 'ulimit -n'."
                    );
                };
                self.welcome(ready, socket.into())?;
            }
            Some(FromNode::Died(death)) if let Some(slot) = self.slot_of(death.worker) => {
                self.bury(slot, death)?;
            }
            Some(FromNode::TakenBack(size)) if let Some(slot) = self.slot_of(size.worker) => {
                self.tell_loop(Event::TakenBack(slot, size));
            }
            Some(FromNode::Examined(it)) if let Some(slot) = self.slot_of(it.worker) => {
                match self.lent(slot) {
                    Some(_) => self.tell_loop(Event::Examined(slot, it.vitals.into())),
                    None => self.future_examined(slot, it.vitals)?,
                }
            }
            Some(FromNode::Interrupted(number)) if let Some(slot) = self.slot_of(number) => {
                if let Some(Worker { duty: Duty::Stopping { is_signalled, .. }, .. }) =
                    &mut self.slots[slot].worker
                {
                    *is_signalled = true;
                    self.resume(slot)?;
                }
            }
            Some(FromNode::Output(it)) if self.has_loop() => {
                let slot = self.slot_of(it.worker);
                self.tell_loop(Event::Output { slot, is_stderr: it.is_stderr, text: payload });
            }
            Some(FromNode::Output(it)) => {
                callbacks::print_soon(it.is_stderr, payload.into_lasting_view().map_err(lost)?);
            }
            Some(FromNode::Settled(())) => self.tell_loop(Event::Settled),
            Some(FromNode::Waits(obstacle)) => self.obstacle = obstacle,
            Some(FromNode::Warning(it)) if self.grant.is_none() => self.first_warnings.push(it),
            Some(FromNode::Warning(warning)) => callbacks::warn_soon(warning),
            Some(FromNode::Failed(error)) => return Err::<(), Error>(error),
            _ => {}
        }
        Ok(())
    }

    fn welcome(
        &mut self,
        Ready { worker: number, slot, address }: Ready,
        link: parhive_transport::Link,
    ) -> Result<()> {
        let Some(place) = self.slots.get_mut(slot as usize) else { return Ok(()) };
        let peer =
            Peer::new(link, self.extension.numbered(slot), place.traffic.clone()).map_err(lost)?;
        let life = Life::new(address, Arc::downgrade(&peer)).into();
        place.worker = Some(Worker {
            number,
            peer: Some(peer),
            life,
            environment: None,
            duty: Duty::Idle,
            replay: Some(Replay::default()),
            last_chunk: 0,
        });
        place.is_vacant = false;
        self.advance(slot as usize)
    }

    fn bury(&mut self, slot: usize, death: PostMortem) -> Result<()> {
        self.hear_worker(slot, true)?;
        self.life(slot).inspect(|life| {
            life.end(format!("worker {} {}. Compute it again.", slot + 1, death.cause))
        });
        if death.is_withdrawn {
            self.vacate(slot);
        }
        match self.slots[slot].worker.take().map(|worker| worker.duty) {
            Some(Duty::Call(call)) => self.survive(slot, call, &death),
            Some(Duty::Repeat { step, .. }) if !death.is_withdrawn => self.set_up.count_death(step),
            Some(Duty::Lent) => {
                self.slots[slot].is_mourned = true;
                self.loan.iter_mut().for_each(|loan| loan.lent -= 1);
                self.tell_loop(Event::Died(slot, death));
            }
            _ => {}
        }
        self.advance_all()
    }
}
