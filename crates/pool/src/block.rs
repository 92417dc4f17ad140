//! Runs one spmd block on a pool. The workers' messages pass among themselves: the client only
//! starts the block, and hears how it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parhive_config::placement;
use parhive_core::model::Vitals;
use parhive_core::{Error, ErrorId, Result, fail, stall};
use parhive_interp::object::random_identity;
use parhive_protocol::node::ToNode;
use parhive_protocol::spmd::Company;
use parhive_protocol::worker::{Binding, BlockOrder, FromWorker, ToWorker};
use parhive_transport::{Payload, PayloadView};

use crate::block_output::Transcript;
use crate::callbacks;
use crate::composite::{Crew, Entry, Input, Remote};
use crate::dispatcher::{Event, Wanted};
use crate::node::lost;
use crate::reservation::{Lease, last_words, stopped};

pub enum BlockOutcome {
    /// A Composite for each output, and what the first worker says of them.
    Finished(Vec<Vec<Entry>>, PayloadView),
    /// The error of the worker of this rank, which was the first to fail.
    Raised(usize, PayloadView),
}

/// Notices a worker that all others wait for, or that is stopped.
struct Watch {
    patience: Duration,
    began: Instant,
    looked: Instant,
    idlers: stall::Idlers,
    reported: BTreeSet<usize>,
}

impl Watch {
    fn is_due(&mut self) -> bool {
        let is_due =
            self.began.elapsed() > self.patience && self.looked.elapsed() > stall::LOOK_EVERY;
        self.looked = if is_due { Instant::now() } else { self.looked };
        is_due
    }

    fn examined(
        &mut self,
        name: &str,
        (rank, size): (usize, usize),
        mut vitals: Vitals,
    ) -> Option<Error> {
        if vitals.work.is_empty() && vitals.activity() == parhive_core::model::Activity::Stopped {
            vitals.microseconds = self.began.elapsed().as_micros() as u64;
        }
        let what = format!("worker {} of {name}", rank + 1);
        let message = self.idlers.examine(&what, (rank as u32, size), &vitals, self.patience)?;
        self.reported.insert(rank).then(|| Error::new(ErrorId::SpmdStalled, message))
    }
}

/// `name` is such as "the spmd block at heat.m:12".
pub fn run_block(
    crew: &Arc<Crew>,
    name: &str,
    (source, outputs): (&[u8], &[String]),
    inputs: &[Input],
    (setup, mentions): (Payload, Vec<Vec<u8>>),
) -> Result<BlockOutcome> {
    static BLOCKS: AtomicU64 = AtomicU64::new(1);
    let patience = stall::patience(placement::stall_seconds()?);
    let mut lease = Lease::new(crew.pool.clone(), Wanted::Slots(crew.slots.clone()), mentions)?;
    let lives = lease.gather(&crew.slots)?;
    inputs.iter().try_for_each(Input::check)?;
    let outputs: Vec<_> =
        outputs.iter().map(|name| Binding { name: name.clone(), key: random_identity() }).collect();
    // Whatever becomes of the block, dropping these frees what its workers have kept.
    let remotes =
        |output: &Binding| lives.iter().map(|life| Remote::new(life.clone(), output.key)).collect();
    let remotes: Vec<Vec<_>> = outputs.iter().map(remotes).collect();
    let (block, addresses) =
        (BLOCKS.fetch_add(1, Relaxed), lives.iter().map(|it| it.address.clone()));
    let company = Company { block, rank: 0, addresses: addresses.collect() };
    lease.transcript = Some(Transcript::new(crew.slots.clone()));
    for (rank, (&slot, life)) in crew.slots.iter().zip(&lives).enumerate() {
        let inputs = inputs.iter().filter_map(|input| input.binding(rank, life)).collect();
        lease.send(
            slot,
            ToWorker::Join(Company { rank: rank as u32, ..company.clone() }),
            &Payload::default(),
        )?;
        let order = BlockOrder { source: source.into(), inputs, outputs: outputs.clone() };
        lease.send(slot, ToWorker::Block(order), &setup)?;
    }
    let (idlers, reported, now) = (stall::Idlers::default(), BTreeSet::new(), Instant::now());
    let mut watch = Watch { patience, began: now, looked: now, idlers, reported };
    let (mut outlines, mut warning, mut summary) = (BTreeMap::new(), None, PayloadView::default());
    let rank_of = |slot: usize| crew.slots.partition_point(|&it| it < slot);
    while lease.owing().next().is_some() {
        if watch.is_due() {
            crew.pool.with(|it| {
                lease.owing().try_for_each(|slot| it.tell_node_of_lent(slot, ToNode::Examine))
            })?;
        }
        match lease.event(true)? {
            Some(Event::Report(slot, FromWorker::Done(done), payload)) => {
                if rank_of(slot) == 0 {
                    summary = payload.into_view().map_err(Payload::no_room)?;
                }
                outlines.insert(rank_of(slot), done.outlines);
                warning = warning.or(done.warning);
            }
            Some(Event::Report(slot, FromWorker::Raised(()), error)) => {
                lease.finish()?;
                return Ok(BlockOutcome::Raised(rank_of(slot), error.into_view().map_err(lost)?));
            }
            Some(Event::Report(slot, FromWorker::Serial(why), _)) => {
                fail!(
                    ErrorId::CannotSend,
                    "{name} cannot run on worker {}: {why}",
                    rank_of(slot) + 1
                )
            }
            Some(Event::Report(slot, ..)) => return Err(stopped(slot)),
            Some(Event::Died(slot, death)) => {
                let at = if death.place.is_empty() { "" } else { " at " };
                fail!(
                    ErrorId::SpmdWorkerDied,
                    "worker {} {}{at}{}, which has ended {name}. Its part of each Composite is lost, and the pool is still open.{}",
                    rank_of(slot) + 1,
                    death.cause,
                    death.place,
                    last_words(&death)
                )
            }
            Some(Event::Examined(slot, vitals)) => {
                if let Some(stall) = watch.examined(name, (rank_of(slot), lives.len()), *vitals) {
                    crew.pool.with(|dispatcher| dispatcher.remark(&stall.message))?;
                    lease.warn(stall);
                }
            }
            _ => {}
        }
    }
    lease.finish().and_then(|()| callbacks::run())?;
    warning
        .into_iter()
        .for_each(|it| lease.warn(Error { message: format!("after {name}, {it}"), ..it }));
    let gathered = remotes.into_iter().enumerate().map(|(output, remotes)| {
        Vec::from_iter(remotes.into_iter().enumerate().map(|(rank, remote)| {
            let outline =
                outlines.get(&rank).and_then(|it| it.get(output)).filter(|it| !it.is_empty());
            Entry::on_worker(crew, rank, outline.map(|it| (remote, it.clone())))
        }))
    });
    Ok(BlockOutcome::Finished(gathered.collect(), summary))
}
