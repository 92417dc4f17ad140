//! Times the queue on a small simulated cluster and on a large one, for `bench/report.py`.

use std::collections::VecDeque;
use std::time::Instant;

use parhive_core::Result;
use parhive_core::model::{JobProgress, Outcome, State, Submitter, TaskProgress};
use parhive_core::queue::{Effect, NodeArrival, Queue};

const WORKERS: usize = 64;
const ROUNDS: usize = 5;

/// Each task ends in the order in which it began, and the queue places the next at once.
fn seconds_a_task(nodes: usize, tasks: u32) -> Result<f64> {
    let mut queue = Queue::default();
    for name in (0..nodes).map(|number| format!("node{number}")) {
        let availability =
            Vec::from_iter((0..WORKERS).map(|number| format!("{name}-{number}"))).into();
        queue.node_arrived(NodeArrival { name, availability, ..NodeArrival::default() }, 1);
    }
    queue.add_job(JobProgress { id: 1, ..JobProgress::default() });
    (1..=tasks).try_for_each(|task| queue.add_task(1, task, 0, &TaskProgress::default()))?;
    queue.submit(1, Submitter::default(), 1)?;

    let (began, mut running) = (Instant::now(), VecDeque::new());
    for now in 2.. {
        queue.place(now);
        running.extend(queue.take_effects().into_iter().filter_map(|effect| match effect {
            Effect::Start { node, attempt, .. } => Some((node, attempt)),
            _ => None,
        }));
        let Some((node, attempt)) = running.pop_front() else { break };
        queue.attempt_ended(&node, Outcome { attempt, ..Outcome::default() }, now);
    }
    let seconds = began.elapsed().as_secs_f64();
    assert_eq!(queue.progress(1)?.0.state(), State::Finished);
    Ok(seconds / f64::from(tasks))
}

fn main() -> Result<()> {
    let round = |_| Ok((seconds_a_task(1000, 1_000_000)?, seconds_a_task(10, 10_000)?));
    let (large, small): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    println!(
        r#"{{"work": "a task of a million, on 1,000 simulated nodes", "seconds": {large:?}, "peer": "of 10,000, on 10", "peer_seconds": {small:?}, "least_ratio": 0.5}}"#
    );
    Ok(())
}
