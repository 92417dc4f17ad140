//! An attempt that keeps a worker for its job's pool, whenever the pool's client is connected.

use std::rc::Rc;

use parhive_core::{Error, Result};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::Start;
use parhive_protocol::node::FromNode;
use parhive_protocol::worker::Enlistment;
use parhive_store::files::as_bytes;
use tempfile::TempDir;

use super::job::Job;
use super::{Ending, Tasks, cannot_start};
use crate::pool_supervisor::{Berth, Crew, cannot_keep};

/// What a node holds for one connection of a pool's client.
pub struct Visit {
    pub crew: Crew,
    /// Holds the files that the client sends.
    pub copies: TempDir,
}

/// Only the queue ends it.
pub async fn run(tasks: &Tasks, job: &Job, start: &Start) -> Result<Ending> {
    let office = job.office();
    let mut visits = job.visit.subscribe();
    loop {
        let current = |it: &Option<Rc<Visit>>| it.clone().filter(|it| !it.crew.is_dismissed());
        let visit = visits.wait_for(|it| current(it).is_some()).await.map(|it| current(&it));
        let Some(visit) = visit.map_err(cannot_start)? else { continue };
        let fill = async {
            let (seat, memory) = (tasks.seat_of(&start.worker), job.launch.memory);
            let (job, threads) = (job.setup(tasks, seat.clone()).await?, job.launch.threads.max(1));
            let enlistment =
                Enlistment { job, attempt: start.attempt, copies: as_bytes(visit.copies.path()) };
            let fork =
                Fork { slot: start.attempt.task.saturating_sub(1), threads, ..Fork::default() };
            let berth =
                Berth { fork, seat, memory, enlistment: Some(enlistment), office: office.clone() };
            visit.crew.fill(&tasks.octave, berth).await.map_err(cannot_keep)
        };
        if let Err(Error { id, message }) = fill.await {
            let message = format!("on the node {}, {message}", tasks.seat.node);
            visit.crew.tell(FromNode::Failed(Error { id, message }));
            visit.crew.dismissal().await;
        }
    }
}
