//! The workers that one loop or command has borrowed. However that ends, they are left idle and
//! their output is printed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parhive_config::placement;
use parhive_core::{Error, ErrorId, Result, fail, stall, units};
use parhive_interp::host::{Host, POLL_STEP, explain_after};
use parhive_interp::interpreter::octave;
use parhive_protocol::node::{PostMortem, ToNode};
use parhive_protocol::worker::{FromWorker, ToWorker};
use parhive_transport::{Payload, PayloadView};

use crate::block_output::Transcript;
use crate::dispatcher::{Dispatcher, Event, INTERRUPT_GRACE, SetUp, Wanted};
use crate::environment::Environment;
use crate::node::lost;
use crate::progress::Progress;
use crate::reactor::{Attention, listen};
use crate::worker_process::Life;
use crate::{Pool, callbacks, queue, state_requests};

/// A process that owes an immediate answer for this long is frozen, or stuck in the kernel.
const UNRESPONSIVE: Duration = Duration::from_secs(60);
/// How often a worker that may hold Composites is interrupted, since killing it loses them. One that
/// lags can take the first interrupt for a late one of its previous work.
const INTERRUPTS_OF_HOLDERS: u32 = 20;

/// Chunk ids start again only when the nodes settle, and must not wrap.
const MOST_UNSETTLED_CHUNKS: u32 = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Debt {
    is_lent: bool,
    involved: bool,
    reports: u32,
}

pub struct Lease {
    pub(crate) pool: Arc<Pool>,
    host: &'static dyn Host,
    environment: Arc<Environment>,
    /// `None` once finished.
    attention: Option<Attention>,
    debts: Vec<Debt>,
    interrupts_before_kill: u32,
    /// The nodes have nothing left to say of it, so its end need not wait for them.
    pub(crate) is_quiet: bool,
    /// Since when it has had no worker, unless the user has been told why.
    unserved: Option<Instant>,
    pub(crate) progress: Option<Progress>,
    pub(crate) transcript: Option<Transcript>,
}

impl Lease {
    /// It borrows workers to run code that has these `mentions`.
    pub fn new(pool: Arc<Pool>, wanted: Wanted, mentions: Vec<Vec<u8>>) -> Result<Self> {
        if pool.has_loop() {
            fail!(ErrorId::PoolUnavailable, "the pool is busy with a loop. Try again after it.");
        }
        let (host, environment) = (octave()?.host, pool.environment(mentions)?);
        let attention = Some(Attention::take());
        let interrupts_before_kill =
            if matches!(wanted, Wanted::Slots(_)) { INTERRUPTS_OF_HOLDERS } else { 1 };
        let slots = pool.with(|it| it.begin_loan(wanted).map(|()| it.slots()))?;
        let (debts, unserved) = (vec![Debt::default(); slots], Some(Instant::now()));
        let mut lease = Self {
            pool,
            host,
            environment,
            attention,
            debts,
            interrupts_before_kill,
            is_quiet: true,
            unserved,
            progress: None,
            transcript: None,
        };
        while lease.pool.look(|it| it.has_event()) == Some(true) {
            lease.poll(Duration::ZERO)?;
        }
        Ok(lease)
    }

    pub(crate) fn slots(&self) -> usize {
        self.debts.len()
    }

    pub(crate) fn ready(&self) -> Vec<usize> {
        (0..self.slots()).filter(|&slot| self.debts[slot].is_lent).collect()
    }

    /// For a value that is about to be sent.
    pub(crate) fn mention(&mut self, mentions: Vec<Vec<u8>>) -> Result<()> {
        if self.pool.would_send(&mentions) {
            self.environment = self.pool.environment(mentions)?;
        }
        Ok(())
    }

    pub(crate) fn send(&mut self, slot: usize, order: ToWorker, payload: &Payload) -> Result<()> {
        let debt = &mut self.debts[slot];
        debt.involved = true;
        debt.reports += u32::from(order.is_answered());
        self.is_quiet &= !matches!(&order, ToWorker::Chunk(it) if it.id > MOST_UNSETTLED_CHUNKS);
        self.pool.with(|it| it.send_to_lent(slot, Some(&self.environment), order, payload))
    }

    /// The next event, if one comes in time. Output has been printed when it is returned.
    fn poll(&mut self, timeout: Duration) -> Result<Option<Event>> {
        listen(timeout, || self.pool.look(|it| it.has_event()) != Some(false));
        let mut event = self.pool.with(|dispatcher| dispatcher.next_event())?;
        self.is_quiet &= match &event {
            Some(Event::Report(_, FromWorker::Done(done), _)) => done.is_quiet,
            Some(Event::Ready(_) | Event::TakenBack(..)) | None => true,
            Some(_) => false,
        };
        match &mut event {
            Some(Event::Output { slot, is_stderr, text }) => {
                let text = std::mem::take(text).into_view().map_err(lost)?;
                self.progress.iter_mut().for_each(|progress| progress.make_way(&text));
                if !self.transcript.as_mut().is_some_and(|it| it.add(*slot, *is_stderr, &text)) {
                    self.host.print(*is_stderr, &text);
                }
            }
            Some(Event::Report(slot, ..)) => {
                self.debts[*slot].reports = self.debts[*slot].reports.saturating_sub(1);
            }
            Some(Event::Ready(slot)) => self.debts[*slot].is_lent = true,
            Some(Event::Died(slot, _)) => self.debts[*slot] = Debt::default(),
            _ => {}
        }
        Ok(event)
    }

    /// As [`Self::poll`], but callbacks run, and Ctrl-C ends it.
    pub(crate) fn event(&mut self, wait: bool) -> Result<Option<Event>> {
        if callbacks::are_due() {
            self.progress.iter_mut().for_each(Progress::retire);
            callbacks::run()?;
        }
        state_requests::answer()?;
        queue::release_senders();
        if self.host.interrupted() {
            return Err(Error::interrupted());
        }
        let event = self.poll(if wait { POLL_STEP } else { Duration::ZERO })?;
        self.transcript.iter_mut().for_each(|it| it.print_if_due(self.host));
        if event.is_none() && wait {
            self.explain();
        }
        Ok(event)
    }

    fn explain(&mut self) {
        let Some(since) = &mut self.unserved else { return };
        if self.debts.iter().any(|debt| debt.reports > 0) {
            *since = Instant::now();
        } else if since.elapsed() > explain_after() {
            let why = match self.pool.look(|dispatcher| dispatcher.futures().len()) {
                Some(count @ 1..) => format!(
                    "{} before it. To stop them, call cancelAll(gcp().FevalQueue).",
                    units::count(count, "future")
                ),
                _ if self.pool.look(Dispatcher::has_replay) == Some(true) => {
                    "a new worker to repeat what parfevalOnAll and pctRunOnAll have set up.".into()
                }
                _ => "the cluster to replace the workers that it has lost.".into(),
            };
            self.progress.iter_mut().for_each(Progress::erase);
            self.host.print(true, format!("The pool's next work waits for {why}\n").as_bytes());
            self.unserved = None;
        }
    }

    pub(crate) fn warn(&mut self, warning: Error) {
        self.progress.iter_mut().for_each(Progress::erase);
        self.transcript.iter_mut().for_each(|it| it.print(self.host));
        self.host.warn(warning);
    }

    /// Waits until it has the workers in these slots.
    pub(crate) fn gather(&mut self, slots: &[usize]) -> Result<Vec<Arc<Life>>> {
        loop {
            let lives: Option<Vec<_>> = self.pool.with(|it| {
                let life = |&slot: &usize| {
                    it.life(slot).filter(|_| self.debts[slot].is_lent && !it.has_event())
                };
                Ok(slots.iter().map(life).collect())
            })?;
            if let Some(lives) = lives {
                return Ok(lives);
            } else if let Some(slot) =
                self.pool.with(|it| Ok(slots.iter().find(|&&slot| it.is_vacant(slot))))?
            {
                fail!(
                    ErrorId::PoolWorkerDied,
                    "worker {} was lost with its node. Run the code again, with new Composites.",
                    slot + 1
                );
            }
            self.event(true)?;
        }
    }

    /// Gives each of these workers an order that runs none of the user's code. Returns their answers,
    /// by slot.
    pub(crate) fn ask<'a>(
        &mut self,
        orders: impl Iterator<Item = (usize, ToWorker, &'a Payload)>,
    ) -> Result<BTreeMap<usize, Payload>> {
        orders
            .into_iter()
            .try_for_each(|(slot, order, payload)| self.send(slot, order, payload))?;
        let mut answers = BTreeMap::new();
        while self.owing().next().is_some() {
            match self.event(true)? {
                Some(Event::Report(slot, FromWorker::Done(_), it)) => _ = answers.insert(slot, it),
                Some(Event::Report(slot, FromWorker::Failed(why), _)) => {
                    return Err(Error {
                        message: format!("on worker {}: {}", slot + 1, why.error),
                        ..why.error
                    });
                }
                Some(Event::Report(slot, ..)) => return Err(stopped(slot)),
                Some(Event::Died(slot, death)) => fail!(
                    ErrorId::PoolWorkerDied,
                    "worker {} {}, and its values are lost. Compute them again.{}",
                    slot + 1,
                    death.cause,
                    last_words(&death)
                ),
                _ => {}
            }
        }
        Ok(answers)
    }

    /// Runs a command on every worker. Returns the first error that it raises.
    pub fn evaluate_on_all(&mut self, command: &Payload) -> Result<Option<PayloadView>> {
        while self.ready().len() < self.pool.size().max(1) {
            self.event(true)?;
        }
        let set_up = SetUp {
            order: ToWorker::Evaluate(()),
            payload: command.try_clone().and_then(Payload::into_lasting_view).map_err(lost)?,
            environment: self.environment.clone(),
            patience: stall::patience(placement::stall_seconds()?),
        };
        let (slots, began, mut succeeded) = (self.ready(), Instant::now(), Vec::new());
        for &slot in &slots {
            self.send(slot, ToWorker::Evaluate(()), command)?;
        }
        let raised = self.await_command(&mut succeeded);
        self.pool.with(|it| it.record_command(set_up, &slots, &succeeded, began.elapsed()))?;
        raised
    }

    fn await_command(&mut self, succeeded: &mut Vec<usize>) -> Result<Option<PayloadView>> {
        let mut raised = None;
        while self.owing().next().is_some() {
            match self.event(true)? {
                Some(Event::Report(slot, FromWorker::Done(_), _)) => succeeded.push(slot),
                Some(Event::Report(_, FromWorker::Raised(()), error)) if raised.is_none() => {
                    raised = Some(error.into_view().map_err(lost)?);
                }
                Some(Event::Report(slot, FromWorker::Stopped(()), _)) => return Err(stopped(slot)),
                Some(Event::Died(slot, death)) => fail!(
                    ErrorId::PoolWorkerDied,
                    "worker {} {} while it ran the command. Run it again.{}",
                    slot + 1,
                    death.cause,
                    last_words(&death)
                ),
                _ => {}
            }
        }
        Ok(raised)
    }

    pub(crate) fn owing(&self) -> impl Iterator<Item = usize> {
        (0..self.debts.len()).filter(|&slot| self.debts[slot].reports > 0)
    }

    pub fn finish(&mut self) -> Result<()> {
        let Some(_attention) = self.attention.take().filter(|_| self.pool.is_open()) else {
            return Ok(());
        };
        self.progress = None;
        if !self.is_quiet || self.owing().next().is_some() {
            self.stop_workers()?;
            self.pool.with(Dispatcher::settle)?;
            self.await_settled()?;
        }
        self.transcript.take().into_iter().for_each(|it| it.finish(self.host));
        self.pool.with(|dispatcher| {
            for slot in (0..self.slots()).filter(|&slot| self.debts[slot].involved) {
                dispatcher.send_to_lent(slot, None, ToWorker::End(()), &Payload::default())?;
            }
            dispatcher.end_loan()
        })
    }

    fn await_settled(&mut self) -> Result<()> {
        let mut last_heard = Instant::now();
        while last_heard.elapsed() < UNRESPONSIVE {
            match self.poll(POLL_STEP)? {
                Some(Event::Settled) => return Ok(()),
                Some(_) => last_heard = Instant::now(),
                None => {}
            }
        }
        self.pool.with(|_| Err(lost("the process that watches its workers does not answer")))
    }

    fn stop_workers(&mut self) -> Result<()> {
        for _ in 0..self.interrupts_before_kill {
            self.signal_owing(ToNode::Interrupt)?;
            if self.collect_reports(INTERRUPT_GRACE)? {
                return Ok(());
            }
        }
        self.signal_owing(ToNode::Kill)?;
        if !self.collect_reports(UNRESPONSIVE)? {
            return self.pool.with(|_| Err(lost("a worker could not be killed")));
        }
        Ok(())
    }

    fn signal_owing(&self, signal: fn(u32) -> ToNode) -> Result<()> {
        self.pool.with(|it| self.owing().try_for_each(|slot| it.tell_node_of_lent(slot, signal)))
    }

    /// Whether every worker has become idle in time.
    fn collect_reports(&mut self, within: Duration) -> Result<bool> {
        let deadline = Instant::now() + within;
        while self.owing().next().is_some() {
            if Instant::now() > deadline {
                return Ok(false);
            }
            self.poll(POLL_STEP)?;
        }
        Ok(true)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let finished = self.finish();
        self.transcript.take().into_iter().for_each(|it| it.finish(self.host));
        if let Err(error) = finished {
            self.pool.close();
            self.host.print(true, format!("warning: {error}\n").as_bytes());
        }
    }
}

pub(crate) fn stopped(slot: usize) -> Error {
    let message = format!("worker {} was interrupted from outside. Run the code again.", slot + 1);
    Error::new(ErrorId::PoolWorkerInterrupted, message)
}

pub(crate) fn last_words(death: &PostMortem) -> String {
    let memory = format!(" Its memory peaked at {}.", units::size(death.peak_bytes));
    let memory = if death.peak_bytes > 0 { memory.as_str() } else { "" };
    match death.end_of_stderr.as_str() {
        "" => format!("{memory} It wrote nothing to stderr."),
        text => format!("{memory} Its stderr ended with:\n{text}"),
    }
}
