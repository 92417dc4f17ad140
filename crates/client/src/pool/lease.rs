//! Sole use of a pool's workers, for one loop or command. However that ends, the workers are left
//! idle and their output is printed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parhive_core::{Error, Result, fail, units};
use parhive_wire::message::node::{PostMortem, ToNode};
use parhive_wire::message::worker::{FromWorker, ToWorker};
use parhive_wire::{Payload, PayloadView};

use super::Pool;
use super::links::{Event, Links, POLL_STEP, lost};
use super::progress::Progress;
use crate::host::Host;
use crate::session::Session;

/// Code that has not heeded an interrupt by now is in a library call, so its worker is killed.
const INTERRUPT_GRACE: Duration = Duration::from_millis(500);
/// A process that owes an immediate answer for this long is frozen, or stuck in the kernel.
const UNRESPONSIVE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default)]
struct Debt {
    involved: bool,
    reports: u32,
    awaits_global: bool,
}

pub struct Lease {
    pool: Arc<Pool>,
    pub(super) host: &'static dyn Host,
    /// `None` once finished, or once the pool is lost.
    links: Option<Box<Links>>,
    debts: Vec<Debt>,
    pub(super) progress: Option<Progress>,
}

impl Lease {
    pub fn new(session: &Session, pool: Arc<Pool>, environment: &[u8]) -> Result<Self> {
        let (links, debts) = (Some(pool.take_links()?), vec![Debt::default(); pool.size]);
        let mut lease = Self { pool, host: session.host, links, debts, progress: None };
        lease.with_links(|links| links.set_environment(environment))?;
        // Catch up on what happened while the pool was idle.
        while lease.poll(Duration::ZERO)?.is_some() {}
        Ok(lease)
    }

    pub(super) fn size(&self) -> usize {
        self.pool.size
    }

    /// Any failure of the links closes the pool.
    pub(super) fn with_links<T>(&mut self, act: impl FnOnce(&mut Links) -> Result<T>) -> Result<T> {
        let outcome = act(self.links.as_mut().ok_or_else(|| lost("it failed earlier"))?);
        if outcome.is_err() {
            self.links = None;
            self.pool.close();
        }
        outcome
    }

    pub(super) fn ready(&self) -> Vec<usize> {
        self.links.iter().flat_map(|links| links.ready()).collect()
    }

    pub(super) fn send(&mut self, slot: usize, order: ToWorker, payload: &Payload) -> Result<()> {
        let debt = &mut self.debts[slot];
        debt.involved = true;
        debt.reports += u32::from(matches!(order, ToWorker::Chunk(_) | ToWorker::Evaluate(())));
        debt.awaits_global &= !matches!(order, ToWorker::Global(()));
        self.with_links(|links| {
            links.update_environment(slot)?;
            links.send(slot, order, payload)
        })
    }

    /// The next event, if one comes in time. Output has been printed when it is returned.
    fn poll(&mut self, timeout: Duration) -> Result<Option<Event>> {
        let mut event = self.with_links(|links| links.next_event(timeout))?;
        match &mut event {
            Some(Event::Output { is_stderr, text }) => {
                let text = std::mem::take(text).into_view().map_err(lost)?;
                self.progress.iter_mut().for_each(|progress| progress.make_way(&text));
                self.host.print(*is_stderr, &text);
            }
            Some(Event::Report(slot, FromWorker::NeedGlobal(_), _)) => {
                self.debts[*slot].awaits_global = true;
            }
            Some(Event::Report(slot, report, _)) => {
                self.debts[*slot].reports = self.debts[*slot].reports.saturating_sub(1);
                if !matches!(report, FromWorker::Done(_)) {
                    self.links.iter_mut().for_each(|links| links.doubt_environment(*slot));
                }
            }
            Some(Event::Died(slot, _)) => self.debts[*slot] = Debt::default(),
            _ => {}
        }
        Ok(event)
    }

    /// As [`Self::poll`], but Ctrl-C ends it.
    pub(super) fn event(&mut self, wait: bool) -> Result<Option<Event>> {
        if self.host.interrupted() {
            return Err(Error::interrupted());
        }
        self.poll(if wait { POLL_STEP } else { Duration::ZERO })
    }

    pub(super) fn warn(&mut self, warning: Error) {
        self.progress.iter_mut().for_each(Progress::erase);
        self.host.warn(warning);
    }

    /// Runs a command on every worker. Returns the first error that it raises.
    pub fn evaluate_on_all(&mut self, command: &Payload) -> Result<Option<PayloadView>> {
        while self.ready().len() < self.size() {
            self.event(true)?;
        }
        for slot in self.ready() {
            self.send(slot, ToWorker::Evaluate(()), command)?;
        }
        let mut raised = None;
        while self.owing().next().is_some() {
            match self.event(true)? {
                Some(Event::Report(_, FromWorker::Raised(()), error)) if raised.is_none() => {
                    raised = Some(error.into_view().map_err(lost)?);
                }
                Some(Event::Report(slot, FromWorker::Stopped(()), _)) => return Err(stopped(slot)),
                Some(Event::Died(slot, death)) => fail!(
                    "pool:workerDied",
                    "worker {} {} while it ran the command, and has been replaced.{}",
                    slot + 1,
                    death.cause,
                    last_words(&death)
                ),
                _ => {}
            }
        }
        Ok(raised)
    }

    fn owing(&self) -> impl Iterator<Item = usize> {
        (0..self.debts.len()).filter(|&slot| self.debts[slot].reports > 0)
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.links.is_none() {
            return Ok(());
        }
        self.progress = None;
        self.stop_workers()?;
        self.with_links(|links| links.tell_node(ToNode::Settle(())))?;
        self.await_settled()?;
        for slot in 0..self.size() {
            if self.debts[slot].involved {
                self.with_links(|links| links.send(slot, ToWorker::End(()), &Payload::default()))?;
            }
        }
        self.links.take().into_iter().for_each(|links| self.pool.return_links(links));
        Ok(())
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
        self.with_links(|_| Err(lost("the process that watches its workers does not answer")))
    }

    fn stop_workers(&mut self) -> Result<()> {
        self.signal_owing(ToNode::Interrupt)?;
        if !self.collect_reports(INTERRUPT_GRACE)? {
            self.signal_owing(ToNode::Kill)?;
            if !self.collect_reports(UNRESPONSIVE)? {
                return self.with_links(|_| Err(lost("a worker could not be killed")));
            }
        }
        Ok(())
    }

    fn signal_owing(&mut self, signal: fn(u32) -> ToNode) -> Result<()> {
        let owing: Vec<usize> = self.owing().collect();
        self.with_links(|links| {
            owing.iter().try_for_each(|&s| links.tell_node(signal(links.pid(s))))
        })
    }

    /// Whether every worker has become idle in time.
    fn collect_reports(&mut self, within: Duration) -> Result<bool> {
        let deadline = Instant::now() + within;
        while self.owing().next().is_some() {
            if Instant::now() > deadline {
                return Ok(false);
            } else if let Some(slot) = self.debts.iter().position(|debt| debt.awaits_global) {
                // An empty value tells the worker to give up.
                self.send(slot, ToWorker::Global(()), &Payload::default())?;
            }
            self.poll(POLL_STEP)?;
        }
        Ok(true)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            self.pool.close();
            self.host.print(true, format!("warning: {error}\n").as_bytes());
        }
    }
}

pub(super) fn stopped(slot: usize) -> Error {
    let message = format!("worker {} was interrupted from outside. Run the code again.", slot + 1);
    Error::new("pool:workerInterrupted", message)
}

pub(super) fn last_words(death: &PostMortem) -> String {
    let memory = format!(" Its memory peaked at {}.", units::size(death.peak_bytes));
    let memory = if death.peak_bytes > 0 { memory.as_str() } else { "" };
    match death.end_of_stderr.as_str() {
        "" => format!("{memory} It wrote nothing to stderr."),
        text => format!("{memory} Its stderr ended with:\n{text}"),
    }
}
