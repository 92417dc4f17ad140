//! The pool as a job on its manager: asking for it, holding it, and giving it up.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::model::{JobStatus, Launch, State, TaskSpec, WaitCause};
use parhive_core::queue::no_such_job;
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::Access;
use parhive_protocol::cluster::{AddTasks, Ask, Remark, Reply, Request, Submit, Wait};
use parhive_protocol::node::{FromNode, Grant, Start};
use parhive_transport::Connection;
use tokio::task::spawn_local;

use crate::{Gateway, closed, node};

/// The manager reads a `Hold` after so long.
const HOLD_SECONDS: u32 = 1;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Once it has been reached, it is waited for through any absence.
struct Manager<'a> {
    gateway: &'a Gateway,
    connection: Option<Connection>,
    was_reached: bool,
}

impl<'a> Manager<'a> {
    fn of(gateway: &'a Gateway) -> Self {
        Self { gateway, connection: None, was_reached: gateway.job.get() != 0 }
    }

    async fn try_once(&mut self, access: &Access, ask: &Ask) -> Result<Reply> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(access).await?,
        };
        self.was_reached = true;
        connection.ask(ask).await.inspect(|_| self.connection = Some(connection))
    }

    async fn ask(&mut self, request: Request) -> Result<Reply> {
        let ask = Ask::new(request);
        loop {
            match self.try_once(&self.gateway.manager, &ask).await {
                Err(error) if parhive_transport::is_away(&error) && self.was_reached => {
                    // A running pool needs no manager.
                    if self.gateway.workers.borrow().is_empty() {
                        self.gateway
                            .tell(FromNode::Waits(format!("It has lost its job manager: {error}")))
                            .await;
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                outcome => return outcome,
            }
        }
    }
}

fn only_job(mut reply: Reply) -> Result<JobStatus> {
    reply.jobs.pop().ok_or_else(|| no_such_job(0))
}

async fn submit(
    manager: &mut Manager<'_>,
    Start { workers, threads, spec, submitter, .. }: Start,
) -> Result<()> {
    let cluster = manager.ask(Request::Cluster(())).await?.cluster.unwrap_or_default();
    let (least, present) = (spec.needs.least_workers, cluster.workers().count() as u32);
    if present < least {
        fail!(
            ErrorId::PoolTooLarge,
            "the pool needs {}, and {} has {present}. Ask for fewer, or add some with: parhive \
             node start",
            units::count(least, "worker"),
            cluster.name
        );
    }
    let launch = Launch { threads, memory: spec.needs.memory, ..Launch::default() }.into();
    let job = only_job(manager.ask(Request::CreateJob(spec)).await?)?.progress.id;
    manager.gateway.job.set(job);
    let tasks = vec![TaskSpec::pool_worker(); workers.min(present) as usize];
    manager.ask(Request::AddTasks(AddTasks { job, tasks })).await?;
    let status = only_job(
        manager
            .ask(Request::Submit(Submit { job, launch, workers: 0, submitter, site: None }))
            .await?,
    )?;
    if status.waits_for(WaitCause::Unfit) {
        give_up(manager.gateway).await;
        fail!(
            ErrorId::PoolTooLarge,
            "the pool cannot open on {}: {}",
            cluster.name,
            status.obstacle
        );
    }
    Ok(())
}

/// The client has shown it already, so it may be lost.
pub async fn remark(gateway: Rc<Gateway>, text: String) {
    let remark = Remark { job: gateway.job.get(), text };
    Manager::of(&gateway).ask(Request::Remark(remark)).await.ok();
}

/// Ends with the reason why the pool is no more.
pub async fn hold(gateway: &Rc<Gateway>, start: Start) -> Result<Infallible> {
    let (mut manager, is_lead) = (Manager::of(gateway), gateway.is_lead);
    if !is_lead {
        submit(&mut manager, start).await?;
    }
    let (job, mut awaited) = (gateway.job.get(), State::Running);
    loop {
        let idle_seconds = gateway
            .idle_since
            .get()
            .map(|since| since.elapsed().as_secs() + u64::from(HOLD_SECONDS));
        let wait = Wait {
            target: job.into(),
            state: awaited.into(),
            milliseconds: HOLD_SECONDS * 1000,
            idle_seconds,
        };
        let mut reply = manager.ask(Request::Hold(wait)).await.map_err(|error| match error {
            _ if error.is(ErrorId::JobNotFound) => {
                closed(gateway, ErrorId::PoolCancelled, "it was deleted")
            }
            _ => closed(gateway, ErrorId::PoolLost, error.message.trim_end_matches('.')),
        })?;
        let lease = reply.lease.take().unwrap_or_default();
        let status = only_job(reply)?;
        let (reason, JobStatus { progress, counts, left_out, .. }) = (status.reason(), status);
        match progress.state() {
            State::Pending | State::Queued => {
                gateway.tell(FromNode::Waits(reason.unwrap_or_default())).await;
                continue;
            }
            State::Running if awaited == State::Running => {
                let slots = counts.total() - u32::from(is_lead);
                if !left_out.is_empty() {
                    let message = format!(
                        "the pool leaves out {}: {}. See: parhive nodes",
                        units::count(left_out.len(), "node"),
                        units::some_of(left_out.iter(), "; ")
                    );
                    gateway
                        .tell(FromNode::Warning(Error::new(ErrorId::PoolNodesLeftOut, message)))
                        .await;
                }
                gateway.tell(FromNode::Granted(Grant { slots, job })).await;
                awaited = State::Finished;
            }
            State::Running => {}
            State::Finished | State::Failed => {
                return Err(match progress.error {
                    Some(it) if it.is(ErrorId::TaskCancelled) => {
                        closed(gateway, ErrorId::PoolCancelled, format_args!("it was {it}"))
                    }
                    Some(why) => closed(gateway, ErrorId::PoolLost, why),
                    None => closed(gateway, ErrorId::PoolCancelled, "all its tasks were cancelled"),
                });
            }
        }
        let mut keepers = gateway.keepers.borrow_mut();
        keepers.retain(|_, keeper| !keeper.is_finished());
        for name in lease.doors.keys() {
            let keep = || spawn_local(node::keep(gateway.clone(), name.clone()));
            keepers.entry(name.clone()).or_insert_with(keep);
        }
        gateway.lease.send_replace(lease);
    }
}

/// If this fails, the lease runs out.
pub async fn give_up(gateway: &Gateway) {
    if let (false, job @ 1..) = (gateway.is_lead, gateway.job.get()) {
        Manager::of(gateway).ask(Request::Delete(job.into())).await.ok();
    }
}
