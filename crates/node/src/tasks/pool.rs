//! An attempt that keeps a worker for its job's pool, whenever the pool's client is connected.

use std::rc::Rc;

use parhive_core::{Error, Result};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::Start;
use parhive_protocol::node::FromNode;
use parhive_protocol::worker::Enlistment;
use parhive_store::files::as_bytes;

use super::attempt::{Ending, cannot_start};
use super::job::Job;
use super::resources::Resources;
use crate::pool_supervisor::{Berth, Visit, cannot_keep};

/// Only the queue ends it.
pub async fn run(resources: &Resources, job: &Job, start: &Start) -> Result<Ending> {
    let office = job.office();
    let mut visits = job.visit.subscribe();
    loop {
        let current = |it: &Option<Rc<Visit>>| it.clone().filter(|it| !it.crew.is_dismissed());
        let visit = visits.wait_for(|it| current(it).is_some()).await.map(|it| current(&it));
        let Some(visit) = visit.map_err(cannot_start)? else { continue };
        let fill = async {
            let (seat, memory) = (resources.seat_of(&start.worker), job.launch.memory);
            let (job, threads) =
                (job.setup(resources, seat.clone()).await?, job.launch.threads.max(1));
            let enlistment =
                Enlistment { job, attempt: start.attempt, copies: as_bytes(visit.copies.path()) };
            let fork =
                Fork { slot: start.attempt.task.saturating_sub(1), threads, ..Fork::default() };
            let berth =
                Berth { fork, seat, memory, enlistment: Some(enlistment), office: office.clone() };
            visit.crew.fill(&resources.octave, berth).await.map_err(cannot_keep)
        };
        if let Err(Error { id, message }) = fill.await {
            let message = format!("on the node {}, {message}", resources.seat.node);
            visit.crew.tell(FromNode::Failed(Error { id, message }));
            visit.crew.dismissal().await;
        }
    }
}
