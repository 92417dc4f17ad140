//! The samples' figures over time: the cluster's for an hour, and each job's memory for its life.

use std::collections::{BTreeMap, VecDeque};

use parhive_core::model::{JobId, Time};

use crate::sample::{Sample, is_busy};

const SECOND: Time = 1_000_000;
const KEPT_FOR: Time = 3600 * SECOND;
/// Of a chart.
const MOST_POINTS: usize = 120;
/// Over less, a rate jumps with each task.
const SHORTEST_STEP: Time = 2 * SECOND;
const MOST_JOBS: usize = 500;

#[derive(Clone, Copy)]
pub struct Pulse {
    pub time: Time,
    /// Since the first sample.
    pub finished: u64,
    pub waiting: u64,
    pub busy: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub time: Time,
    pub total: u64,
    /// Of one worker.
    pub largest: u64,
}

#[derive(Default)]
struct Course {
    points: Vec<Footprint>,
    /// The time that each point stands for. It has the peaks of that time.
    step: Time,
}

impl Course {
    fn add(&mut self, new: Footprint) {
        match self.points.last_mut().filter(|last| new.time < last.time + self.step) {
            Some(last) => {
                (last.total, last.largest) =
                    (last.total.max(new.total), last.largest.max(new.largest))
            }
            None => self.points.push(new),
        }
        if self.points.len() > MOST_POINTS {
            self.step = (2 * self.step).max(2 * SECOND);
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.add(point));
        }
    }
}

#[derive(Default)]
pub struct History {
    pulses: VecDeque<Pulse>,
    /// By job, at the last sample.
    finished: BTreeMap<JobId, u32>,
    memory: BTreeMap<JobId, Course>,
}

impl History {
    pub fn add(&mut self, sample: &Sample) {
        let time = sample.time;
        let counts = sample.jobs.iter().map(|it| (it.progress.id, it.counts.finished())).collect();
        let before = std::mem::replace(&mut self.finished, counts);
        let gain = |(job, count): (&JobId, &u32)| {
            u64::from(count.saturating_sub(*before.get(job).unwrap_or(&0)))
        };
        let finished = self
            .pulses
            .back()
            .map_or(0, |last| last.finished + self.finished.iter().map(gain).sum::<u64>());
        let busy = sample.workers.iter().filter(|it| is_busy(it)).count() as u64;
        // The clock may have been set back.
        self.pulses.retain(|it| it.time < time && time - it.time < KEPT_FOR);
        self.pulses.push_back(Pulse { time, finished, waiting: sample.waiting_tasks(), busy });

        let mut footprints = BTreeMap::<JobId, Footprint>::new();
        for it in sample.workers.iter().map(|it| &it.vitals).filter(|it| it.process != 0) {
            let Some(attempt) = it.attempt else { continue };
            let sum = footprints.entry(attempt.job).or_default();
            *sum = Footprint {
                time,
                total: sum.total.saturating_add(it.memory),
                largest: sum.largest.max(it.memory),
            };
        }
        footprints.into_iter().for_each(|(job, it)| self.memory.entry(job).or_default().add(it));
        self.memory.retain(|job, _| self.finished.contains_key(job));
        while self.memory.len() > MOST_JOBS {
            self.memory.pop_first();
        }
    }

    pub fn finished_tasks(&self) -> u64 {
        self.pulses.back().map_or(0, |it| it.finished)
    }

    /// Each with the tasks a second that have finished since the one before.
    pub fn pulses(&self) -> Vec<(Pulse, f64)> {
        let Some((first, last)) = self.pulses.front().zip(self.pulses.back()) else {
            return Vec::new();
        };
        let step =
            ((last.time - first.time) / MOST_POINTS as Time).next_power_of_two().max(SHORTEST_STEP);
        let (mut previous, mut chosen) = (first, Vec::new());
        for pulse in &self.pulses {
            if pulse.time / step > previous.time / step && pulse.time - previous.time > step / 2 {
                let seconds = (pulse.time - previous.time) as f64 / SECOND as f64;
                chosen.push((*pulse, (pulse.finished - previous.finished) as f64 / seconds));
                previous = pulse;
            }
        }
        chosen
    }

    pub fn memory(&self, job: JobId) -> &[Footprint] {
        self.memory.get(&job).map_or(&[], |course| &course.points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_of_memory_fits_a_chart_and_keeps_its_peak() {
        let mut course = Course::default();
        for second in 0..7 * 86_400 {
            let total = if second == 1234 { 99 } else { 1 };
            course.add(Footprint { time: second * SECOND, total, largest: 1 });
        }
        assert!((MOST_POINTS / 4..=MOST_POINTS).contains(&course.points.len()));
        assert_eq!(course.points.iter().map(|it| it.total).max(), Some(99));
    }

    #[test]
    fn the_rate_is_the_same_however_far_apart_the_samples_are() {
        let times = (0..1000).chain((1000..3000).step_by(5));
        let pulses =
            times.map(|it| Pulse { time: it * SECOND, finished: 7 * it, waiting: 0, busy: 0 });
        let chosen = History { pulses: pulses.collect(), ..History::default() }.pulses();
        assert!((MOST_POINTS / 2..=MOST_POINTS).contains(&chosen.len()));
        assert!(chosen.iter().all(|(_, rate)| *rate == 7.0));
    }
}
