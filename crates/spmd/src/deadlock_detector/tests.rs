//! Random programs on a simulated network, on which messages and status reports are late by any
//! amount.

use std::collections::VecDeque;

use super::*;

#[derive(Clone, Copy)]
enum Step {
    Send(u32),
    Receive(Option<u32>),
}

#[derive(Default)]
struct Worker {
    program: VecDeque<Step>,
    status: WaitReport,
    unread: Vec<u32>,
    reported: Option<WaitReport>,
    late_reports: VecDeque<WaitReport>,
}

impl Worker {
    fn next_match(&self, source: Option<u32>) -> Option<usize> {
        self.unread.iter().position(|&from| source.is_none_or(|it| it == from))
    }

    /// Runs one step. If that sends a message, it returns the receiver.
    fn step(&mut self) -> Option<u32> {
        let wait = match self.program.front().copied() {
            Some(Step::Send(to)) => {
                self.status.counts.entry(to).or_default().sent += 1;
                self.program.pop_front();
                return Some(to);
            }
            Some(Step::Receive(source)) if let Some(place) = self.next_match(source) => {
                self.unread.remove(place);
                self.program.pop_front();
                return None;
            }
            Some(Step::Receive(source)) => {
                Some(BlockedReceive { source, ..BlockedReceive::default() })
            }
            None if self.reported.as_ref().is_some_and(|it| it.wait.is_none()) => return None,
            None => None,
        };
        let now = WaitReport { wait, ..self.status.clone() };
        if self.reported.replace(now.clone()).as_ref() != Some(&now) {
            self.late_reports.push_back(now);
        }
        None
    }
}

#[test]
fn a_worker_is_blamed_if_and_only_if_it_can_never_go_on() {
    let mut outcomes = [0; 2];
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.u32(1..6);
        let mut workers: Vec<_> = (0..size).map(|_| Worker::default()).collect();
        for _ in 0..random.u32(..12) {
            let (from, to) = (random.u32(..size), random.u32(..size));
            workers[from as usize].program.extend((random.u8(..20) > 0).then_some(Step::Send(to)));
            let program = &mut workers[to as usize].program;
            let place = if random.u8(..8) == 0 { 0 } else { program.len() };
            program.insert(place, Step::Receive(Some(from).filter(|_| random.u8(..4) > 0)));
        }
        let (mut detector, mut under_way, mut concluded) =
            (DeadlockDetector::new(size), Vec::new(), None);
        for _ in 0..4000 {
            let rank = random.u32(..size);
            match random.u8(..4) {
                0 if !under_way.is_empty() => {
                    let (from, to): (u32, u32) =
                        under_way.swap_remove(random.usize(..under_way.len()));
                    workers[to as usize].status.counts.entry(from).or_default().arrived += 1;
                    workers[to as usize].unread.push(from);
                }
                1 if let Some(status) = workers[rank as usize].late_reports.pop_front() => {
                    if let Some(conclusion) = detector.on_status(rank, status) {
                        concluded = Some((
                            conclusion,
                            workers.iter().map(|it| it.program.len()).collect::<Vec<_>>(),
                        ));
                    }
                }
                _ => under_way.extend(workers[rank as usize].step().map(|to| (rank, to))),
            }
        }
        match concluded.unwrap_or_else(|| panic!("seed {seed} hangs")) {
            (Conclusion::Finished(_), left) => {
                assert!(left.iter().all(|&steps| steps == 0), "seed {seed}");
                outcomes[0] += 1;
            }
            (Conclusion::Fault(rank, _), left) => {
                let (then, now) = (left[rank as usize], workers[rank as usize].program.len());
                assert!(now > 0 && now == then, "seed {seed}");
                outcomes[1] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}
