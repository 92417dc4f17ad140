//! Runs one loop on a pool. Octave's thread calls [`Run::step`], and does what only it can.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parhive_core::{Error, Result, fail};
use parhive_parfor::code::LoopCode;
use parhive_parfor::schedule::{Action, Chunk, Loss, MAX_DEATHS, Partition, Schedule};
use parhive_wire::message::node::{ChunkSize, PostMortem, ToNode};
use parhive_wire::message::worker::{self, FromWorker, ToWorker};
use parhive_wire::{Payload, PayloadView};

use super::dispatcher::Event;
use super::lease::{Lease, last_words, stopped};
use super::node::lost;
use super::progress::Progress;
use crate::callbacks;

/// How messages name the loop and its iterations.
pub struct LoopLabel {
    /// Such as "the parfor loop at sweep.m:12".
    pub name: String,
    pub first_value: f64,
    pub step: f64,
    pub count: u64,
}

pub enum Step {
    /// Encode these iterations' slices, and [`Run::supply`] them.
    Cut(Chunk),
    /// Encode this global variable, and [`Run::supply`] it.
    Global(String),
    /// Apply these results. They come once each, in iteration order.
    Commit(Chunk, PayloadView),
    /// The body raised this error in this chunk. Further steps finish the iterations before it.
    Raised(Chunk, PayloadView),
    /// Run what is not yet committed on the client, for this reason.
    Serial(String),
    Finished,
}

pub struct Run {
    lease: Lease,
    label: LoopLabel,
    code: LoopCode,
    setup: Payload,
    schedule: Schedule,
    has_loop: Vec<bool>,
    /// The order that waits for [`Run::supply`].
    unsent: Option<(usize, ToWorker)>,
    /// Finished chunks that wait for earlier ones.
    uncommitted: BTreeMap<u64, (Chunk, PayloadView)>,
    committed: u64,
    finished: u64,
    began: Instant,
}

impl Run {
    pub fn new(
        mut lease: Lease,
        label: LoopLabel,
        code: LoopCode,
        setup: Payload,
        partition: Partition,
        shows_progress: bool,
    ) -> Self {
        let workers = lease.slots();
        let mut schedule = Schedule::new(label.count, workers, partition);
        lease.ready().into_iter().for_each(|slot| schedule.worker_ready(slot));
        if shows_progress {
            lease.progress = Progress::on_terminal(label.name.clone(), label.count);
        }
        Self {
            lease,
            label,
            code,
            setup,
            schedule,
            has_loop: vec![false; workers],
            unsent: None,
            uncommitted: BTreeMap::new(),
            committed: 0,
            finished: 0,
            began: Instant::now(),
        }
    }

    pub fn step(&mut self) -> Result<Step> {
        loop {
            // Workers are fed before results are applied, so that they never wait for that.
            while let Some(action) = self.schedule.next_action(self.began.elapsed()) {
                if let Some(step) = self.act(action)? {
                    return Ok(step);
                }
            }
            if self.schedule.is_over(self.committed) {
                return Ok(Step::Finished);
            }
            let can_commit = self.uncommitted.contains_key(&self.committed);
            let event = self.lease.event(!can_commit)?;
            let was_output = matches!(event, Some(Event::Output { .. }));
            if let Some(progress) = &mut self.lease.progress {
                progress.update(self.finished, self.began.elapsed());
            }
            if let Some(event) = event.filter(|_| !was_output) {
                if let Some(step) = self.handle(event)? {
                    return Ok(step);
                }
            } else if let Some((chunk, results)) = self.uncommitted.remove(&self.committed) {
                self.committed += chunk.count;
                return Ok(Step::Commit(chunk, results));
            }
        }
    }

    pub fn supply(&mut self, payload: &Payload, mentions: Vec<Vec<u8>>) -> Result<()> {
        self.lease.mention(mentions)?;
        self.unsent.take().map_or(Ok(()), |(slot, order)| self.lease.send(slot, order, payload))
    }

    /// Stops whatever still runs, prints the remaining output, and runs the remaining callbacks.
    pub fn finish(&mut self) -> Result<()> {
        self.lease.finish().and_then(|()| callbacks::run())
    }

    fn act(&mut self, action: Action) -> Result<Option<Step>> {
        match action {
            Action::Send { worker: slot, chunk } => {
                if !std::mem::replace(&mut self.has_loop[slot], true) {
                    self.lease.send(slot, ToWorker::Loop(self.code.clone()), &self.setup)?;
                }
                let Chunk { id, first, count } = chunk;
                self.unsent = Some((slot, ToWorker::Chunk(worker::Chunk { id, first, count })));
                if self.code.slices.iter().any(|slice| slice.read) {
                    return Ok(Some(Step::Cut(chunk)));
                }
                self.supply(&Payload::default(), Vec::new())?;
            }
            Action::TakeBack { worker: slot, chunk: Chunk { id, count, .. } } => {
                let order = |worker| ToNode::TakeBack(ChunkSize { worker, chunk: id, count });
                self.lease.pool.with(|dispatcher| dispatcher.tell_node_of_lent(slot, order))?;
            }
        }
        Ok(None)
    }

    fn handle(&mut self, event: Event) -> Result<Option<Step>> {
        match event {
            Event::Ready(slot) => self.schedule.worker_ready(slot),
            Event::TakenBack(slot, size) => self.schedule.taken_back(slot, size.chunk, size.count),
            Event::Died(slot, death) => {
                self.has_loop.get_mut(slot).into_iter().for_each(|has_loop| *has_loop = false);
                if death.is_withdrawn {
                    self.schedule.worker_withdrawn(slot);
                } else if let Some(loss) = self.schedule.worker_died(slot, death.chunk, death.begun)
                {
                    self.survive(slot, &death, &loss)?;
                }
            }
            Event::Report(slot, report, payload) => return self.hear(slot, report, payload),
            Event::Output { .. } | Event::Settled => {}
        }
        Ok(None)
    }

    fn hear(&mut self, slot: usize, report: FromWorker, payload: Payload) -> Result<Option<Step>> {
        let payload = payload.into_view().map_err(lost)?;
        Ok(match report {
            FromWorker::Done(done) => {
                let busy = Duration::from_nanos(done.nanoseconds);
                let ended = self.schedule.chunk_ended(slot, done.count, busy);
                if let Some(chunk) = ended.filter(|chunk| chunk.count > 0) {
                    self.finished += chunk.count;
                    self.uncommitted.insert(chunk.first, (chunk, payload));
                }
                None
            }
            FromWorker::NeedGlobal(name) => {
                self.unsent = Some((slot, ToWorker::Global(())));
                Some(Step::Global(name))
            }
            FromWorker::Raised(()) => {
                self.schedule.chunk_failed(slot).map(|chunk| Step::Raised(chunk, payload))
            }
            FromWorker::Serial(reason) => Some(Step::Serial(reason)),
            FromWorker::Stopped(()) if self.schedule.has_failed(slot) => None,
            _ => return Err(stopped(slot)),
        })
    }

    /// Warns that iterations run again, or fails if they keep killing workers.
    fn survive(&mut self, slot: usize, death: &PostMortem, loss: &Loss) -> Result<()> {
        let LoopLabel { name, first_value, step, .. } = &self.label;
        let (variable, cause, worker) = (&self.code.variable, &death.cause, slot + 1);
        let value = |iteration: u64| first_value + step * iteration as f64;
        let Some(fatal) = loss.repeated.clone().next_back().map(value) else {
            if loss.deaths as usize >= MAX_DEATHS as usize * self.has_loop.len() {
                fail!(
                    "parfor:workerDied",
                    "workers keep dying before they run {name}; the last {cause}. Its variables \
                     may not fit in memory: try a smaller pool.{}",
                    last_words(death)
                );
            }
            return Ok(());
        };
        if loss.deaths >= MAX_DEATHS {
            fail!(
                "parfor:workerDied",
                "iteration {variable} = {fatal} of {name} has ended {MAX_DEATHS} workers in a row; \
                 the last {cause}. Run that iteration in a 'for' loop to find out why.{}",
                last_words(death)
            );
        }
        let repeated = match value(loss.repeated.start) {
            first if first == fatal => "That iteration runs again".to_string(),
            first => format!("Iterations {first} to {fatal} run again"),
        };
        let message = format!(
            "worker {worker} {cause} in iteration {variable} = {fatal} of {name}. {repeated}: no \
             result counts twice, but printed text and written files may repeat."
        );
        self.lease.warn(Error::new("parfor:retry", message));
        Ok(())
    }
}
