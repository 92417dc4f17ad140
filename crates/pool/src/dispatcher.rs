//! What each of a pool's workers is doing, and what it does next. Futures run in the order in which
//! they were made. A loop borrows each worker once no future waits for it.

mod calls;
mod events;
mod replay;
mod set_up;
mod timers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use calls::Call;
pub use calls::Order;
use parhive_core::model::Vitals;
use parhive_core::{Error, Result, stall};
use parhive_interp::host::Installation;
use parhive_protocol::node::{ChunkSize, Grant, PostMortem, Start, ToNode};
use parhive_protocol::worker::{FromWorker, ToWorker};
use parhive_sys::poll::Timer;
use parhive_transport::Payload;
use replay::Replay;
pub use set_up::SetUp;
use set_up::SetUpLog;

use crate::environment::Environment;
use crate::node::{Node, lost};
use crate::peer::{Peer, Traffic};
use crate::reactor::Extension;
use crate::worker_process::Life;

/// Code that has not heeded an interrupt by now is in a library call, so its worker is killed.
pub const INTERRUPT_GRACE: Duration = Duration::from_millis(500);

/// The sources that are not a slot's worker.
const NODE: u32 = u32::MAX;
const TIMER: u32 = u32::MAX - 1;

/// For the loop that has borrowed workers. They are named by slot here.
pub enum Event {
    Ready(usize),
    Report(usize, FromWorker, Payload),
    TakenBack(usize, ChunkSize),
    Died(usize, PostMortem),
    Examined(usize, Box<Vitals>),
    Output { slot: Option<usize>, is_stderr: bool, text: Payload },
    Settled,
}

#[derive(Default)]
enum Duty {
    #[default]
    Idle,
    Call(Call),
    /// Its future was cancelled. It takes no other before the interrupt has done all that it will.
    Stopping {
        owes_report: bool,
        is_signalled: bool,
        kill_at: Option<Instant>,
        /// A worker that lags takes the interrupt for a late one of its previous work. It gets another
        /// before it is killed, which would lose its set-up.
        may_have_missed: bool,
    },
    Lent,
    /// It repeats the step of this number in the pool's set-up.
    Repeat {
        step: u64,
        deadline: Instant,
    },
}

struct Worker {
    number: u32,
    /// `None` between the end of its socket and the node's word of its death.
    peer: Option<Arc<Peer>>,
    life: Arc<Life>,
    environment: Option<Arc<Environment>>,
    duty: Duty,
    /// It gets no work until this is `None`.
    replay: Option<Replay>,
    /// The id of its last chunk since its node settled.
    last_chunk: u32,
}

#[derive(Default)]
struct Slot {
    worker: Option<Worker>,
    /// No replacement is on its way.
    is_vacant: bool,
    /// The loop has yet to hear of the last worker's death, and would mistake the next for it.
    is_mourned: bool,
    /// The calls that are for every worker.
    calls: VecDeque<Call>,
    /// What spmd blocks have set up on its worker, such as "path".
    set_up_by_blocks: BTreeSet<String>,
    traffic: Traffic,
}

/// The workers that a loan is for.
pub enum Wanted {
    AtMost(usize),
    /// In rising order.
    Slots(Vec<usize>),
}

struct Loan {
    wanted: Wanted,
    lent: usize,
    events: VecDeque<Event>,
}

pub struct Dispatcher {
    /// Declared before the node, which waits for workers that end when their sockets close.
    slots: Vec<Slot>,
    pub node: Node,
    extension: Extension,
    timer: Timer,
    pub grant: Option<Grant>,
    /// What the pool waits for, while it starts.
    pub obstacle: String,
    /// What came before the grant, and so belongs to the call that opens the pool.
    pub first_warnings: Vec<Error>,
    /// The latest of the running loop's iterations that has had one.
    pub last_side_effect: Option<u64>,
    vigil: timers::Vigil,
    /// By the future's id.
    queued: BTreeMap<u64, Call>,
    set_up: SetUpLog,
    loan: Option<Loan>,
    idle_timeout: Duration,
    last_used: Instant,
}

impl Loan {
    fn wants(&self, slot: usize) -> bool {
        match &self.wanted {
            Wanted::AtMost(most) => self.lent < *most,
            Wanted::Slots(slots) => slots.binary_search(&slot).is_ok(),
        }
    }
}

impl Worker {
    fn send(&self, order: ToWorker, payload: &Payload) -> Result<()> {
        self.peer.iter().try_for_each(|peer| peer.send(order.clone(), payload)).map_err(lost)
    }

    fn follow(&mut self, environment: &Arc<Environment>) -> Result<()> {
        if self
            .environment
            .replace(environment.clone())
            .is_some_and(|it| Arc::ptr_eq(&it, environment))
        {
            return Ok(());
        }
        let order = ToWorker::Environment(environment.surroundings.clone().into());
        self.send(order, &Payload::from_bytes(&environment.settings).map_err(lost)?)
    }
}

impl Dispatcher {
    pub fn start(installation: &Installation, start: Start, extension: Extension) -> Result<Self> {
        let timer = Timer::new().map_err(lost)?;
        extension.numbered(TIMER).plug(&timer).map_err(lost)?;
        let node = Node::start(installation, start, extension.numbered(NODE))?;
        let (slots, grant, obstacle, first_warnings, vigil, queued, loan) = Default::default();
        let (idle_timeout, last_used) = (Duration::MAX, Instant::now());
        Ok(Self {
            slots,
            node,
            extension,
            timer,
            grant,
            obstacle,
            first_warnings,
            last_side_effect: None,
            vigil,
            queued,
            set_up: SetUpLog::default(),
            loan,
            idle_timeout,
            last_used,
        })
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    /// It leaves out the workers that were lost with no replacement.
    pub fn size(&self) -> usize {
        self.slots.iter().filter(|slot| !slot.is_vacant).count()
    }

    pub fn present(&self) -> usize {
        self.workers().count()
    }

    fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.slots.iter().filter_map(|slot| slot.worker.as_ref())
    }

    pub fn is_vacant(&self, slot: usize) -> bool {
        self.slots.get(slot).is_none_or(|it| it.is_vacant)
    }

    pub fn life(&self, slot: usize) -> Option<Arc<Life>> {
        Some(self.slots.get(slot)?.worker.as_ref()?.life.clone())
    }

    pub fn lives(&self) -> impl Iterator<Item = &Life> {
        self.workers().map(|worker| &*worker.life)
    }

    pub fn traffic(&self) -> impl Iterator<Item = &Traffic> {
        self.slots.iter().map(|slot| &slot.traffic)
    }

    pub fn has_loop(&self) -> bool {
        self.loan.is_some()
    }

    pub fn is_busy(&self) -> bool {
        let has_calls = self.slots.iter().any(|slot| !slot.calls.is_empty());
        let works = self.workers().any(|worker| matches!(worker.duty, Duty::Call(_)));
        self.has_loop() || !self.queued.is_empty() || has_calls || works
    }

    /// Gives the slot's worker its next duty, if it is idle.
    fn advance(&mut self, index: usize) -> Result<()> {
        self.advance_replay(index)?;
        let Slot {
            worker: Some(Worker { duty: duty @ Duty::Idle, peer: Some(_), replay: None, .. }),
            calls,
            is_mourned,
            ..
        } = &mut self.slots[index]
        else {
            return Ok(());
        };
        let is_own_first =
            |own: &mut Call| self.queued.keys().next().is_none_or(|&id| own.id() < id);
        if let Some(call) =
            calls.pop_front_if(is_own_first).or_else(|| Some(self.queued.pop_first()?.1))
        {
            return self.begin_call(index, call);
        }
        if let Some(loan) = self.loan.as_mut().filter(|loan| loan.wants(index) && !*is_mourned) {
            (*duty, loan.lent) = (Duty::Lent, loan.lent + 1);
            loan.events.push_back(Event::Ready(index));
        }
        Ok(())
    }

    fn advance_all(&mut self) -> Result<()> {
        (0..self.slots.len()).try_for_each(|slot| self.advance(slot))
    }

    pub fn begin_loan(&mut self, wanted: Wanted) -> Result<()> {
        self.loan = Some(Loan { wanted, lent: 0, events: VecDeque::new() });
        self.last_side_effect = None;
        self.advance_all()
    }

    pub fn end_loan(&mut self) -> Result<()> {
        (self.loan, self.last_used) = (None, Instant::now());
        for slot in &mut self.slots {
            slot.is_mourned = false;
            if let Some(Worker { duty: duty @ Duty::Lent, .. }) = &mut slot.worker {
                *duty = Duty::Idle;
            }
        }
        self.advance_all()
    }

    /// Whether a queued future cannot start before the loop has ended.
    pub fn is_all_lent(&self) -> bool {
        self.loan.as_ref().is_some_and(|loan| loan.lent == self.size())
    }

    pub fn has_event(&self) -> bool {
        self.loan.as_ref().is_some_and(|loan| !loan.events.is_empty())
    }

    pub fn next_event(&mut self) -> Result<Option<Event>> {
        let event = self.loan.as_mut().and_then(|loan| loan.events.pop_front());
        if let Some(Event::Died(slot, _)) = event {
            self.slots[slot].is_mourned = false;
            self.advance_all()?;
        }
        Ok(event)
    }

    fn lent(&mut self, slot: usize) -> Option<&mut Worker> {
        self.slots[slot].worker.as_mut().filter(|worker| matches!(worker.duty, Duty::Lent))
    }

    /// An order for a worker that has died is dropped: the loop is about to hear of that.
    pub fn send_to_lent(
        &mut self,
        slot: usize,
        environment: Option<&Arc<Environment>>,
        order: ToWorker,
        payload: &Payload,
    ) -> Result<()> {
        let Some(worker) = self.lent(slot) else { return Ok(()) };
        environment.into_iter().try_for_each(|environment| worker.follow(environment))?;
        if let ToWorker::Chunk(chunk) = &order {
            worker.last_chunk = chunk.id;
        }
        worker.send(order, payload)
    }

    pub fn last_chunk(&self, slot: usize) -> u32 {
        self.slots.get(slot).and_then(|it| it.worker.as_ref()).map_or(0, |it| it.last_chunk)
    }

    /// [`Event::Settled`] follows the last of the workers' output.
    pub fn settle(&mut self) -> Result<()> {
        let workers = self.slots.iter_mut().filter_map(|slot| slot.worker.as_mut());
        workers.for_each(|worker| worker.last_chunk = 0);
        self.node.tell(ToNode::Settle(()))
    }

    pub fn tell_node_of_lent(
        &mut self,
        slot: usize,
        order: impl FnOnce(u32) -> ToNode,
    ) -> Result<()> {
        let number = self.lent(slot).map(|worker| worker.number);
        number.map_or(Ok(()), |number| self.node.tell(order(number)))
    }

    /// It counts from now.
    pub fn set_idle_timeout(&mut self, minutes: f64) -> Result<()> {
        self.idle_timeout = Duration::try_from_secs_f64(minutes * 60.0).unwrap_or(Duration::MAX);
        self.last_used = Instant::now();
        self.set_timer()
    }

    fn idle_time_left(&self) -> Duration {
        const WHILE_BUSY: Duration = Duration::from_millis(100);
        match self.is_busy() {
            true => self.idle_timeout.max(WHILE_BUSY),
            false => self.idle_timeout.saturating_sub(self.last_used.elapsed()),
        }
    }

    /// It rings regularly, so that work never has to touch it.
    fn set_timer(&self) -> Result<()> {
        let kills = self.workers().filter_map(|worker| match worker.duty {
            Duty::Stopping { kill_at, .. } => {
                Some(kill_at?.saturating_duration_since(Instant::now()))
            }
            _ => None,
        });
        let left = kills.fold(self.idle_time_left(), Duration::min);
        self.timer.set(left.clamp(Duration::from_micros(1), stall::LOOK_EVERY)).map_err(lost)
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.extension.unplug(&self.timer);
    }
}
