//! An attempt that keeps a worker for its job's pool, whenever the pool's client is connected.

use std::rc::Rc;

use parhive_core::{Error, Result};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::StartAttempt;
use parhive_protocol::node::FromNode;
use parhive_protocol::worker::PoolJobSetup;
use parhive_store::files::as_bytes;

use super::attempt::{AttemptResult, cannot_start};
use super::job::Job;
use super::resources::Resources;
use crate::pool_supervisor::{PoolSession, WorkerSpec, cannot_keep_workers};

/// Runs until the queue stops the attempt.
pub async fn run(resources: &Resources, job: &Job, start: &StartAttempt) -> Result<AttemptResult> {
    let router = job.router();
    let mut sessions = job.session.subscribe();
    loop {
        let current =
            |it: &Option<Rc<PoolSession>>| it.clone().filter(|it| !it.supervisor.is_closed());
        let session = sessions.wait_for(|it| current(it).is_some()).await.map(|it| current(&it));
        let Some(session) = session.map_err(cannot_start)? else { continue };
        let supervised = async {
            let (location, memory) = (resources.location_of(&start.worker), job.launch.memory);
            let (job, threads) =
                (job.setup(resources, location.clone()).await?, job.launch.threads.max(1));
            let job_setup = PoolJobSetup {
                job,
                attempt: start.attempt,
                copies: as_bytes(session.copies.path()),
            };
            let fork =
                Fork { slot: start.attempt.task.saturating_sub(1), threads, ..Fork::default() };
            let spec = WorkerSpec {
                fork,
                location,
                memory,
                job_setup: Some(job_setup),
                router: router.clone(),
            };
            session
                .supervisor
                .keep_slot_filled(&resources.octave, spec)
                .await
                .map_err(cannot_keep_workers)
        };
        if let Err(Error { id, message }) = supervised.await {
            let message = format!("on the node {}, {message}", resources.location.node);
            session.supervisor.notify(FromNode::Failed(Error { id, message }));
            session.supervisor.closed().await;
        }
    }
}
