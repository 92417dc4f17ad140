//! Time series from the samples: the cluster's load for an hour, and each job's memory for its life.

use std::collections::{BTreeMap, VecDeque};

use parhive_core::model::{JobId, Time};

use crate::sample::{ClusterSample, is_busy};

const SECOND: Time = 1_000_000;
const RETENTION: Time = 3600 * SECOND;
/// The most points in a chart.
const MAX_POINTS: usize = 120;
/// Over a shorter step, the rate would jump with each task.
const MIN_STEP: Time = 2 * SECOND;
const MAX_JOBS: usize = 500;

#[derive(Clone, Copy)]
pub struct LoadPoint {
    pub time: Time,
    /// Tasks that have finished since the first sample.
    pub finished: u64,
    pub waiting: u64,
    pub busy: u64,
}

#[derive(Clone, Copy, Default)]
pub struct MemoryPoint {
    pub time: Time,
    pub total: u64,
    /// The most that one worker uses.
    pub largest: u64,
}

#[derive(Default)]
struct MemorySeries {
    points: Vec<MemoryPoint>,
    /// The interval that each point covers. A point holds the peaks of its interval.
    step: Time,
}

impl MemorySeries {
    fn add(&mut self, new: MemoryPoint) {
        match self.points.last_mut().filter(|last| new.time < last.time + self.step) {
            Some(last) => {
                (last.total, last.largest) =
                    (last.total.max(new.total), last.largest.max(new.largest))
            }
            None => self.points.push(new),
        }
        if self.points.len() > MAX_POINTS {
            self.step = (2 * self.step).max(2 * SECOND);
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.add(point));
        }
    }
}

#[derive(Default)]
pub struct History {
    load: VecDeque<LoadPoint>,
    /// Each job's count of finished tasks at the last sample.
    finished: BTreeMap<JobId, u32>,
    memory: BTreeMap<JobId, MemorySeries>,
}

impl History {
    pub fn add(&mut self, sample: &ClusterSample) {
        let time = sample.time;
        let counts =
            sample.jobs.iter().map(|job| (job.progress.id, job.counts.finished())).collect();
        let before = std::mem::replace(&mut self.finished, counts);
        let gain = |(job, count): (&JobId, &u32)| {
            u64::from(count.saturating_sub(*before.get(job).unwrap_or(&0)))
        };
        let finished = self
            .load
            .back()
            .map_or(0, |last| last.finished + self.finished.iter().map(gain).sum::<u64>());
        let busy = sample.workers.iter().filter(|worker| is_busy(worker)).count() as u64;
        // The clock may have been set back.
        self.load.retain(|point| point.time < time && time - point.time < RETENTION);
        self.load.push_back(LoadPoint { time, finished, waiting: sample.waiting_tasks(), busy });

        let mut memory_by_job = BTreeMap::<JobId, MemoryPoint>::new();
        for vitals in sample
            .workers
            .iter()
            .map(|worker| &worker.vitals)
            .filter(|vitals| vitals.process_id != 0)
        {
            let Some(attempt) = vitals.attempt else { continue };
            let sum = memory_by_job.entry(attempt.job).or_default();
            *sum = MemoryPoint {
                time,
                total: sum.total.saturating_add(vitals.memory),
                largest: sum.largest.max(vitals.memory),
            };
        }
        memory_by_job
            .into_iter()
            .for_each(|(job, point)| self.memory.entry(job).or_default().add(point));
        self.memory.retain(|job, _| self.finished.contains_key(job));
        while self.memory.len() > MAX_JOBS {
            self.memory.pop_first();
        }
    }

    pub fn finished_tasks(&self) -> u64 {
        self.load.back().map_or(0, |point| point.finished)
    }

    /// The points of the chart, each with the tasks finished per second since the previous point.
    pub fn load(&self) -> Vec<(LoadPoint, f64)> {
        let Some((first, last)) = self.load.front().zip(self.load.back()) else {
            return Vec::new();
        };
        let step =
            ((last.time - first.time) / MAX_POINTS as Time).next_power_of_two().max(MIN_STEP);
        let (mut previous, mut chosen) = (first, Vec::new());
        for point in &self.load {
            if point.time / step > previous.time / step && point.time - previous.time > step / 2 {
                let seconds = (point.time - previous.time) as f64 / SECOND as f64;
                chosen.push((*point, (point.finished - previous.finished) as f64 / seconds));
                previous = point;
            }
        }
        chosen
    }

    pub fn memory(&self, job: JobId) -> &[MemoryPoint] {
        self.memory.get(&job).map_or(&[], |series| &series.points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_of_memory_fits_a_chart_and_keeps_its_peak() {
        let mut series = MemorySeries::default();
        for second in 0..7 * 86_400 {
            let total = if second == 1234 { 99 } else { 1 };
            series.add(MemoryPoint { time: second * SECOND, total, largest: 1 });
        }
        assert!((MAX_POINTS / 4..=MAX_POINTS).contains(&series.points.len()));
        assert_eq!(series.points.iter().map(|it| it.total).max(), Some(99));
    }

    #[test]
    fn the_rate_is_the_same_however_far_apart_the_samples_are() {
        let times = (0..1000).chain((1000..3000).step_by(5));
        let load = times.map(|second| LoadPoint {
            time: second * SECOND,
            finished: 7 * second,
            waiting: 0,
            busy: 0,
        });
        let chosen = History { load: load.collect(), ..History::default() }.load();
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&chosen.len()));
        assert!(chosen.iter().all(|(_, rate)| *rate == 7.0));
    }
}
