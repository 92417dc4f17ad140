//! Polls the schedulers' queues. One query serves all the jobs that this process has on one
//! scheduler.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parhive_core::model::Time;
use parhive_core::{Error, ErrorId, Result, lock};
use parhive_schedulers::{SchedulerCli, SchedulerState, diagnosis};
use parhive_store::now;

/// The least time between two queries, for a job that the last one did not cover.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// States by job id, and then by array index. Every id that was asked about has an entry.
type StatesById = BTreeMap<String, BTreeMap<Option<u32>, SchedulerState>>;

/// The result of one query of a scheduler.
pub struct QueueListing {
    pub taken: Time,
    /// The name of the cluster that has answered, and what it lists.
    pub answer: Result<(String, StatesById)>,
    began: Instant,
}

#[derive(Default)]
struct QueuePoller {
    /// The scheduler's jobs to ask about, each with the time of its submission.
    ids: BTreeMap<String, Time>,
    latest: Option<Arc<QueueListing>>,
}

/// One for each kind of scheduler and status command.
static POLLERS: Mutex<BTreeMap<String, QueuePoller>> = Mutex::new(BTreeMap::new());

fn with_poller<T>(scheduler: &SchedulerCli, work: impl FnOnce(&mut QueuePoller) -> T) -> T {
    let value = |name: &str| scheduler.additional_property(name);
    let query = parhive_schedulers::command_line::fill(&scheduler.site.status_command, &value);
    work(lock(&POLLERS).entry(format!("{} {query}", scheduler.site.kind)).or_default())
}

/// Adds these jobs to the next query.
pub fn register<'a>(
    scheduler: &SchedulerCli,
    ids: impl Iterator<Item = &'a String>,
    submitted: Time,
) {
    with_poller(scheduler, |it| it.ids.extend(ids.map(|id| (id.clone(), submitted))));
}

pub fn unregister<'a>(scheduler: &SchedulerCli, ids: impl Iterator<Item = &'a String>) {
    with_poller(scheduler, |it| ids.for_each(|id| _ = it.ids.remove(id)));
}

impl QueuePoller {
    fn is_due(&self, latest: &QueueListing) -> bool {
        let youngest = self.ids.values().max().copied().unwrap_or_default();
        let is_covered = |phases: &StatesById| self.ids.keys().all(|id| phases.contains_key(id));
        let interval = match &latest.answer {
            Ok((_, phases)) if !is_covered(phases) => MIN_POLL_INTERVAL,
            _ => diagnosis::poll_interval(Duration::from_micros(now().saturating_sub(youngest))),
        };
        latest.began.elapsed() >= interval
    }

    fn ask(&self, scheduler: &SchedulerCli) -> Result<(String, StatesById)> {
        let known =
            self.latest.as_ref().and_then(|listing| Some(listing.answer.as_ref().ok()?.0.clone()));
        let cluster = known.map_or_else(|| scheduler.info().map(|it| it.cluster), Ok)?;
        let ids: Vec<_> = self.ids.keys().cloned().collect();
        let mut phases: StatesById = ids.iter().map(|id| (id.clone(), BTreeMap::new())).collect();
        for it in scheduler.poll(&ids)? {
            phases.entry(it.id).and_modify(|own| _ = own.insert(it.index, it.state));
        }
        Ok((cluster, phases))
    }
}

/// The latest listing, after a new query if one is due. It fails only at Ctrl-C.
pub fn latest(scheduler: &SchedulerCli) -> Result<Arc<QueueListing>> {
    with_poller(scheduler, |register| {
        if let Some(latest) = register.latest.clone().filter(|it| !register.is_due(it)) {
            return Ok(latest);
        }
        let (taken, answer) = (now(), register.ask(scheduler));
        if answer.as_ref().is_err_and(|error| error.is(ErrorId::Interrupted)) {
            return Err(Error::interrupted());
        }
        Ok(register
            .latest
            .insert(QueueListing { taken, answer, began: Instant::now() }.into())
            .clone())
    })
}
