//! Runs one loop on a pool. Octave's thread calls [`Run::step`], and does what only it can.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parhive_config::placement;
use parhive_core::model::LoopProgress;
use parhive_core::{Error, ErrorId, Result, fail, lock, stall};
use parhive_parfor::code::LoopCode;
use parhive_parfor::schedule::{Action, Chunk, Loss, MAX_DEATHS, Partition, Schedule};
use parhive_protocol::node::{ChunkSize, PostMortem, ToNode};
use parhive_protocol::worker::{self, FromWorker, ToWorker};
use parhive_transport::{Payload, PayloadView};

use crate::callbacks;
use crate::dispatcher::Event;
use crate::loop_stats::{self, Account, Variable};
use crate::progress::Progress;
use crate::reservation::{Lease, last_words, stopped};
use crate::stall_detector::Watch;

/// When the results that wait for an earlier iteration take this much, no later ones are begun.
const MOST_WAITING_BYTES: u64 = 128 << 20;
/// What a waiting chunk takes beside its results.
const CHUNK_OVERHEAD: u64 = 256;

/// How messages name the loop and its iterations.
#[derive(Clone, Default)]
pub struct LoopLabel {
    /// Such as "the parfor loop at sweep.m:12".
    pub name: String,
    pub first_value: f64,
    pub step: f64,
    /// In place of those two, for values that are not evenly spaced.
    pub values: Arc<[f64]>,
    pub count: u64,
}

impl LoopLabel {
    /// The loop variable's.
    pub fn value_of(&self, iteration: u64) -> f64 {
        let listed = self.values.get(iteration as usize).copied();
        listed.unwrap_or(self.first_value + self.step * iteration as f64)
    }
}

pub enum Step {
    /// Encode these iterations' slices, and [`Run::supply`] them.
    Cut(Chunk),
    /// Apply these results. They come once each, in iteration order.
    Commit(Chunk, PayloadView),
    /// The body raised this error in this chunk. Further steps finish the iterations before it.
    Raised(Chunk, PayloadView),
    /// Run what is not yet committed on the client, for this reason.
    Serial(String),
    Finished,
}

/// The loop has gone back, to run again with the shared state that it has come to.
struct Rewound {
    /// By slot: how many of the worker's next results are from before that.
    stale: Vec<usize>,
    /// Why the loop is serial, if one of those cannot run again.
    reason: String,
}

pub struct Run {
    lease: Lease,
    account: Account,
    watch: Watch,
    code: LoopCode,
    setup: Payload,
    schedule: Schedule,
    has_loop: Vec<bool>,
    /// The order that waits for [`Run::supply`].
    unsent: Option<(usize, ToWorker)>,
    /// Finished chunks that wait for earlier ones.
    uncommitted: BTreeMap<u64, (Chunk, PayloadView)>,
    uncommitted_bytes: u64,
    committed: u64,
    rewound: Option<Rewound>,
    began: Instant,
    /// When the workers were last looked at for a stall.
    looked: Duration,
    /// By slot: the warning about its chunk.
    stalls: BTreeMap<usize, String>,
}

/// The bytes that the pool's workers have been sent, and have sent.
fn traffic(lease: &Lease) -> [u64; 2] {
    let total =
        |way: usize| lease.pool.look(|it| it.traffic().map(|it| it[way].load(Relaxed)).sum());
    [0, 1].map(|way| total(way).unwrap_or_default())
}

fn last_chunk(lease: &Lease, slot: usize) -> u32 {
    lease.pool.look(|it| it.last_chunk(slot)).unwrap_or_default()
}

impl Run {
    pub fn new(
        mut lease: Lease,
        label: LoopLabel,
        code: LoopCode,
        setup: Payload,
        partition: Partition,
        shows_progress: bool,
    ) -> Result<Self> {
        let workers = lease.slots();
        let mut schedule = Schedule::new(label.count, workers, partition);
        lease
            .ready()
            .into_iter()
            .for_each(|slot| schedule.worker_ready(slot, last_chunk(&lease, slot)));
        if shows_progress {
            lease.progress = Progress::on_terminal(label.name.clone(), label.count);
        }
        let (variable, lanes) = (code.variable.clone(), vec![Default::default(); workers]);
        Ok(Self {
            account: Account {
                label,
                variable,
                lanes,
                traffic: traffic(&lease),
                ..Account::default()
            },
            watch: Watch::new(stall::patience(placement::stall_seconds()?)),
            lease,
            code,
            setup,
            schedule,
            has_loop: vec![false; workers],
            unsent: None,
            uncommitted: BTreeMap::new(),
            uncommitted_bytes: 0,
            committed: 0,
            rewound: None,
            began: Instant::now(),
            looked: Duration::ZERO,
            stalls: BTreeMap::new(),
        })
    }

    pub fn step(&mut self) -> Result<Step> {
        loop {
            self.apply_backpressure();
            // Workers are fed before results are applied, so that they never wait for that.
            while let Some(action) = self.schedule.next_action(self.began.elapsed()) {
                if let Some(step) = self.act(action)? {
                    return Ok(step);
                }
            }
            if self.schedule.is_over(self.committed) {
                return Ok(Step::Finished);
            }
            self.look_for_stalls()?;
            let can_commit = self.uncommitted.contains_key(&self.committed);
            let event = self.lease.event(!can_commit)?;
            let was_output = matches!(event, Some(Event::Output { .. }));
            if let Some(progress) = &mut self.lease.progress {
                progress.update(self.account.finished, self.began.elapsed());
            }
            if let Some(event) = event.filter(|_| !was_output) {
                if let Some(step) = self.handle(event)? {
                    return Ok(step);
                }
            } else if let Some((chunk, results)) = self.uncommitted.remove(&self.committed) {
                self.committed += chunk.count;
                self.uncommitted_bytes -= results.len() as u64 + CHUNK_OVERHEAD;
                return Ok(Step::Commit(chunk, results));
            }
        }
    }

    fn apply_backpressure(&mut self) {
        let is_full = self.uncommitted_bytes > MOST_WAITING_BYTES
            && self.uncommitted.len() >= self.has_loop.len();
        self.schedule.set_horizon(self.uncommitted.keys().next().copied().filter(|_| is_full));
    }

    /// The chunk that the last step gave to commit is to run again instead.
    pub fn redo(&mut self, chunk: Chunk) {
        self.committed = chunk.first;
        self.account.finished -= chunk.count;
        self.schedule.put_back(chunk.iterations());
    }

    /// The same for all later chunks too. From now on each is cut, so that it can carry the new state.
    pub fn rewind(&mut self, chunk: Chunk, reason: String) -> bool {
        if self.last_side_effect() >= Some(chunk.first) {
            return false;
        }
        let later = std::mem::take(&mut self.uncommitted).into_values().rev();
        later.map(|(later, _)| later).chain([chunk]).for_each(|it| self.redo(it));
        self.uncommitted_bytes = 0;
        let stale = (0..self.has_loop.len()).map(|slot| self.schedule.chunks_held(slot)).collect();
        self.rewound = Some(Rewound { stale, reason });
        true
    }

    /// The latest iteration that has had one. It is final after [`Self::finish`].
    pub fn last_side_effect(&self) -> Option<u64> {
        self.lease.pool.look(|it| it.last_side_effect).flatten()
    }

    pub fn supply(&mut self, payload: &Payload, mentions: Vec<Vec<u8>>) -> Result<()> {
        self.lease.mention(mentions)?;
        self.unsent.take().map_or(Ok(()), |(slot, order)| self.lease.send(slot, order, payload))
    }

    pub fn note_variable(&mut self, name: &str, is_sliced: bool, bytes: u64) {
        self.account.variables.push(Variable { name: name.into(), is_sliced, bytes });
    }

    /// For each busy worker, how long it has had its chunk.
    fn waits(&self) -> Vec<(usize, Duration)> {
        let (now, lanes) = (self.began.elapsed(), self.account.lanes.iter().enumerate());
        lanes.filter_map(|(slot, lane)| Some((slot, now.saturating_sub(lane.since?)))).collect()
    }

    fn look_for_stalls(&mut self) -> Result<()> {
        if self.began.elapsed() < self.looked + stall::LOOK_EVERY {
            return Ok(());
        }
        self.looked = self.began.elapsed();
        let mut suspects = self.waits();
        suspects.retain(|&(_, waited)| waited > self.watch.patience);
        self.lease.is_quiet &= suspects.is_empty();
        let progress = LoopProgress {
            name: self.account.label.name.clone(),
            iterations: self.account.label.count,
            finished: self.account.finished,
            microseconds: self.looked.as_micros() as u64,
            stall: self.stalls.values().next().cloned().unwrap_or_default(),
        };
        self.lease.pool.with(|it| {
            it.show_progress(progress)?;
            suspects.iter().try_for_each(|&(slot, _)| it.tell_node_of_lent(slot, ToNode::Examine))
        })
    }

    /// In the client's output, and in the log of the pool's job.
    fn report(&mut self, warning: Error) -> Result<()> {
        self.lease.pool.with(|dispatcher| dispatcher.remark(&warning.message))?;
        self.lease.warn(warning);
        Ok(())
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
                let LoopLabel { first_value: origin, step, .. } = self.account.label;
                self.unsent =
                    Some((slot, ToWorker::Chunk(worker::Chunk { id, first, count, origin, step })));
                self.account.chunk_sent(slot, self.began.elapsed());
                if self.rewound.is_some() || self.code.slices.iter().any(|slice| slice.read) {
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
            Event::Ready(slot) => self.schedule.worker_ready(slot, last_chunk(&self.lease, slot)),
            Event::TakenBack(slot, size) => self.schedule.taken_back(slot, size.chunk, size.count),
            Event::Died(slot, death) => {
                self.has_loop.get_mut(slot).into_iter().for_each(|has_loop| *has_loop = false);
                self.account.lanes.get_mut(slot).into_iter().for_each(|lane| lane.since = None);
                self.watch.worker_died(slot);
                self.rewound.iter_mut().for_each(|it| it.stale[slot] = 0);
                self.stalls.remove(&slot);
                if death.is_withdrawn {
                    self.schedule.worker_withdrawn(slot);
                } else if let Some(loss) = self.schedule.worker_died(slot, death.chunk, death.begun)
                {
                    self.survive(slot, &death, &loss)?;
                }
            }
            Event::Examined(slot, vitals) => {
                let waits = self.waits();
                let waited = waits.iter().find(|it| it.0 == slot).map_or(Duration::ZERO, |it| it.1);
                let (name, running) = (&self.account.label.name, waits.iter().map(|it| it.1));
                if let Some(warning) = self.watch.examined(*vitals, name, waited, running) {
                    self.schedule.worker_stalled(slot);
                    self.stalls.insert(slot, warning.message.clone());
                    self.report(warning)?;
                }
            }
            Event::Report(slot, report, payload) => return self.hear(slot, report, payload),
            Event::Output { .. } | Event::Settled => {}
        }
        Ok(None)
    }

    fn hear(&mut self, slot: usize, report: FromWorker, payload: Payload) -> Result<Option<Step>> {
        let payload = payload.into_view().map_err(Payload::no_room)?;
        Ok(match report {
            FromWorker::Done(done) => {
                let (busy, now) = (Duration::from_nanos(done.nanoseconds), self.began.elapsed());
                let Some(chunk) = self.schedule.chunk_ended(slot, done.count, busy, now) else {
                    return Ok(None);
                };
                self.stalls.remove(&slot);
                self.account.chunk_ended(
                    slot,
                    chunk,
                    &done,
                    self.schedule.chunks_held(slot) > 0,
                    now,
                );
                self.schedule.note_results(chunk.count, payload.len() as u64, done.had_side_effect);
                if let Some(rewound) = self.rewound.as_mut().filter(|it| it.stale[slot] > 0) {
                    if done.had_side_effect {
                        return Ok(Some(Step::Serial(rewound.reason.clone())));
                    }
                    rewound.stale[slot] -= 1;
                    self.account.finished -= chunk.count;
                    self.schedule.put_back(chunk.iterations());
                } else if chunk.count > 0 {
                    self.uncommitted_bytes += payload.len() as u64 + CHUNK_OVERHEAD;
                    self.uncommitted.insert(chunk.first, (chunk, payload));
                }
                if let Some(warning) =
                    self.watch.chunk_ended(slot, &done, &self.account.label.name, now)
                {
                    self.report(warning)?;
                }
                None
            }
            // The error may come from the state that the chunk has missed.
            FromWorker::Raised(())
                if let Some(it) = self.rewound.as_ref().filter(|it| it.stale[slot] > 0) =>
            {
                Some(Step::Serial(it.reason.clone()))
            }
            FromWorker::Raised(()) => {
                self.account.lanes[slot].since = None;
                self.schedule.chunk_failed(slot).map(|chunk| Step::Raised(chunk, payload))
            }
            FromWorker::Serial(reason) => Some(Step::Serial(reason)),
            FromWorker::Stopped(()) if self.schedule.has_failed(slot) => None,
            _ => return Err(stopped(slot)),
        })
    }

    /// Warns that iterations run again, or fails if they keep killing workers.
    fn survive(&mut self, slot: usize, death: &PostMortem, loss: &Loss) -> Result<()> {
        let label @ LoopLabel { name, .. } = &self.account.label;
        let (variable, cause, worker) = (&self.code.variable, &death.cause, slot + 1);
        let value = |iteration: u64| label.value_of(iteration);
        let Some(fatal) = loss.repeated.clone().next_back().map(value) else {
            if loss.deaths as usize >= MAX_DEATHS as usize * self.has_loop.len() {
                fail!(
                    ErrorId::ParforWorkerDied,
                    "workers keep dying before they run {name}; the last {cause}. Its variables \
                     may not fit in memory: try a smaller pool.{}",
                    last_words(death)
                );
            }
            return Ok(());
        };
        if loss.deaths >= MAX_DEATHS {
            fail!(
                ErrorId::ParforWorkerDied,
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
             result counts twice, but printed text may repeat, and so may what iteration {fatal} \
             appended to files or ran as commands."
        );
        self.lease.warn(Error::new(ErrorId::ParforRetry, message));
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !self.looked.is_zero() {
            self.lease.pool.with(|it| it.show_progress(LoopProgress::default())).ok();
        }
        let mut account = std::mem::take(&mut self.account);
        let (before, after) = (account.traffic, traffic(&self.lease));
        account.traffic = [0, 1].map(|way| after[way].saturating_sub(before[way]));
        account.length = self.began.elapsed();
        *lock(&loop_stats::LAST) = Some(account);
    }
}
