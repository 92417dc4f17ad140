//! A job's attempts by worker and time, in a size that does not grow with the job.

use parhive_core::model::{TaskId, Time};

use crate::ledger::{Fate, Ledger, Span};
use crate::sample::natural;

const MOST_LANES: usize = 32;
/// With more attempts, a lane shows how busy it was in each of its `SLICES`.
const MOST_BARS: usize = 600;
const SLICES: usize = 100;
const SHADES: f64 = 8.0;

pub struct Bar {
    /// As shares of the whole time.
    pub from: f64,
    pub to: f64,
    pub fate: Fate,
    /// The share of its lane's workers that were busy.
    pub load: f64,
    /// `None` if it stands for many.
    pub task: Option<TaskId>,
}

pub struct Lane {
    pub name: String,
    pub workers: usize,
    pub bars: Vec<Bar>,
}

#[derive(Default)]
pub struct Timeline {
    pub times: [Time; 2],
    pub lanes: Vec<Lane>,
}

/// One for each worker, or else for each node, or else for each run of nodes. Each worker's lane
/// comes second.
fn lanes(ledger: &Ledger) -> (Vec<Lane>, Vec<usize>) {
    let mut workers: Vec<_> = ledger.workers.iter().collect();
    workers.sort_by_key(|((node, name), _)| (natural(node), natural(name)));
    let by_worker = workers.len() <= MOST_LANES;
    let groups: Vec<_> = workers.chunk_by(|a, b| !by_worker && a.0.0 == b.0.0).collect();
    let (mut lanes, mut places) = (Vec::new(), vec![0; workers.len()]);
    for run in groups.chunks(groups.len().div_ceil(MOST_LANES).max(1)) {
        let members = run.concat();
        members.iter().for_each(|(_, number)| places[**number as usize] = lanes.len());
        let name = match (members[0].0, &members[members.len() - 1].0.0) {
            ((_, worker), _) if by_worker => worker.clone(),
            ((first, _), last) if first == last => first.clone(),
            ((first, _), last) => format!("{first} to {last}"),
        };
        lanes.push(Lane { name, workers: members.len(), bars: Vec::new() });
    }
    (lanes, places)
}

/// How busy one lane was in each slice, and the gravest fate there.
struct Tally([(f64, Fate); SLICES]);

impl Tally {
    fn add(&mut self, Bar { from, to, fate, .. }: Bar) {
        let (from, to) = (from * SLICES as f64, to * SLICES as f64);
        let last = (to as usize).min(SLICES - 1);
        for slice in (from as usize).min(last)..=last {
            let (busy, gravest) = &mut self.0[slice];
            *busy += (to.min(slice as f64 + 1.0) - from.max(slice as f64)).max(f64::MIN_POSITIVE);
            if fate == Fate::Failed && slice == last
                || fate == Fate::Running && *gravest != Fate::Failed
            {
                *gravest = fate;
            }
        }
    }

    fn bars(&self, workers: usize) -> Vec<Bar> {
        let mut bars = Vec::<Bar>::new();
        for (slice, &(busy, fate)) in self.0.iter().enumerate().filter(|(_, it)| it.0 > 0.0) {
            let [from, to] = [slice, slice + 1].map(|it| it as f64 / SLICES as f64);
            let load = (busy / workers as f64 * SHADES).round().clamp(1.0, SHADES) / SHADES;
            match bars.last_mut().filter(|it| (it.to, it.load, it.fate) == (from, load, fate)) {
                Some(same) => same.to = to,
                None => bars.push(Bar { from, to, fate, load, task: None }),
            }
        }
        bars
    }
}

impl Timeline {
    /// A running attempt lasts until `now`.
    pub fn of(ledger: &Ledger, now: Time) -> Self {
        let spans =
            || ledger.earlier.values().flatten().chain(&ledger.tasks).filter(|it| it.times[0] != 0);
        let end =
            |it: &Span| if it.fate == Fate::Running { now } else { it.times[1] }.max(it.times[0]);
        let Some((first, last)) = spans().map(|it| it.times[0]).min().zip(spans().map(end).max())
        else {
            return Self::default();
        };
        let share = |time: Time| (time - first) as f64 / (last - first).max(1) as f64;
        let (mut lanes, places) = lanes(ledger);
        let bars = spans().map(|it| {
            let bar = Bar {
                from: share(it.times[0]),
                to: share(end(it)),
                fate: it.fate,
                load: 1.0,
                task: Some(it.task),
            };
            (places[it.worker as usize], bar)
        });
        if lanes.len() == places.len() && spans().count() <= MOST_BARS {
            bars.for_each(|(lane, bar)| lanes[lane].bars.push(bar));
        } else {
            let mut tallies: Vec<_> =
                lanes.iter().map(|_| Tally([(0.0, Fate::Succeeded); SLICES])).collect();
            bars.for_each(|(lane, bar)| tallies[lane].add(bar));
            lanes
                .iter_mut()
                .zip(tallies)
                .for_each(|(lane, tally)| lane.bars = tally.bars(lane.workers));
        }
        Self { times: [first, last], lanes }
    }
}

#[cfg(test)]
mod tests {
    use parhive_core::model::State;
    use parhive_core::{Error, ErrorId};

    use super::*;
    use crate::ledger::tests::task;

    #[test]
    fn one_failure_among_100_000_tasks_on_1000_workers_shows() {
        let mut ledger = Ledger::default();
        for id in 0..100_000 {
            let mut task = task(id, State::Finished);
            task.progress.error =
                (id == 50_010).then(|| Error::new(ErrorId::TaskCommandFailed, "").into());
            ledger.enter(task);
        }
        let lanes = Timeline::of(&ledger, 0).lanes;
        assert_eq!((lanes.len(), lanes.iter().map(|it| it.workers).sum()), (25, 1000));
        let failed = |lane: &&Lane| lane.bars.iter().any(|it| it.fate == Fate::Failed);
        assert_eq!(
            lanes.iter().filter(failed).map(|it| &*it.name).collect::<Vec<_>>(),
            ["n10 to n11"]
        );
        assert!(
            lanes.iter().all(|it| it.bars.len() <= 3 && it.bars.iter().all(|it| it.load == 1.0))
        );
    }
}
