//! Polls the schedulers' queues. One query serves all the jobs that this process has on one
//! scheduler.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parhive_core::model::Time;
use parhive_core::{Error, ErrorId, Result, lock};
use parhive_schedulers::{Desk, Phase, diagnosis};
use parhive_store::now;

/// The least time between two queries, for a job that the last one did not cover.
// RENAME: MIN_POLL_INTERVAL
const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);

/// States by job id, and then by array index. Every id that was asked about has an entry.
// RENAME: StatesById
type Phases = BTreeMap<String, BTreeMap<Option<u32>, Phase>>;

/// The result of one query of a scheduler.
// RENAME: QueueListing
pub struct Census {
    pub taken: Time,
    /// The name of the cluster that has answered, and what it lists.
    pub answer: Result<(String, Phases)>,
    began: Instant,
}

#[derive(Default)]
// RENAME: QueuePoller
struct Register {
    /// The scheduler's jobs to ask about, each with the time of its submission.
    ids: BTreeMap<String, Time>,
    latest: Option<Arc<Census>>,
}

/// One for each kind of scheduler and status command.
// RENAME: POLLERS
static REGISTERS: Mutex<BTreeMap<String, Register>> = Mutex::new(BTreeMap::new());

// RENAME: with_poller
fn with_register<T>(scheduler: &Desk, work: impl FnOnce(&mut Register) -> T) -> T {
    let value = |name: &str| scheduler.extra(name);
    let query = parhive_schedulers::command_line::fill(&scheduler.site.status_command, &value);
    work(lock(&REGISTERS).entry(format!("{} {query}", scheduler.site.kind)).or_default())
}

/// Adds these jobs to the next query.
// RENAME: register
pub fn enrol<'a>(scheduler: &Desk, ids: impl Iterator<Item = &'a String>, submitted: Time) {
    with_register(scheduler, |it| it.ids.extend(ids.map(|id| (id.clone(), submitted))));
}

// RENAME: unregister
pub fn strike<'a>(scheduler: &Desk, ids: impl Iterator<Item = &'a String>) {
    with_register(scheduler, |it| ids.for_each(|id| _ = it.ids.remove(id)));
}

impl Register {
    fn is_due(&self, latest: &Census) -> bool {
        let youngest = self.ids.values().max().copied().unwrap_or_default();
        let is_covered = |phases: &Phases| self.ids.keys().all(|id| phases.contains_key(id));
        let interval = match &latest.answer {
            Ok((_, phases)) if !is_covered(phases) => SHORTEST_INTERVAL,
            _ => diagnosis::poll_interval(Duration::from_micros(now().saturating_sub(youngest))),
        };
        latest.began.elapsed() >= interval
    }

    fn ask(&self, scheduler: &Desk) -> Result<(String, Phases)> {
        let known =
            self.latest.as_ref().and_then(|listing| Some(listing.answer.as_ref().ok()?.0.clone()));
        let cluster = known.map_or_else(|| scheduler.facts().map(|it| it.cluster), Ok)?;
        let ids: Vec<_> = self.ids.keys().cloned().collect();
        let mut phases: Phases = ids.iter().map(|id| (id.clone(), BTreeMap::new())).collect();
        for it in scheduler.look(&ids)? {
            phases.entry(it.id).and_modify(|own| _ = own.insert(it.index, it.phase));
        }
        Ok((cluster, phases))
    }
}

/// The latest listing, after a new query if one is due. It fails only at Ctrl-C.
pub fn latest(scheduler: &Desk) -> Result<Arc<Census>> {
    with_register(scheduler, |register| {
        if let Some(latest) = register.latest.clone().filter(|it| !register.is_due(it)) {
            return Ok(latest);
        }
        let (taken, answer) = (now(), register.ask(scheduler));
        if answer.as_ref().is_err_and(|error| error.is(ErrorId::Interrupted)) {
            return Err(Error::interrupted());
        }
        Ok(register.latest.insert(Census { taken, answer, began: Instant::now() }.into()).clone())
    })
}
