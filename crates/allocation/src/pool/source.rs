//! Where a pool's nodes come from: the client's own allocation, or one that is submitted for it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parhive_config::machine;
use parhive_core::model::{SchedulerKind, Site};
use parhive_core::{Context, Error, ErrorId, Result};
use parhive_protocol::{hex, random_bytes};
use parhive_schedulers::{Desk, Order, Phase, Script, Shape, diagnosis};
use parhive_store::files::{self, as_bytes, as_path};

use crate::executable::Executable;
use crate::fleet::{self, Fleet};
use crate::plan::{Folder, Plan};

/// Dropping it ends the nodes, or takes the request for them back.
pub struct Source {
    folder: Folder,
    site: Arc<Site>,
    nodes: Option<Nodes>,
}

enum Nodes {
    Here(Fleet),
    Submitted { id: String, since: Instant, polled: Instant },
}

fn at_desk<T>(site: &Site, work: impl FnOnce(&Desk) -> T) -> T {
    work(&Desk { site, user: &machine::user_name(), is_interrupted: &|| false })
}

impl Source {
    pub fn is_on_this_host(plan: &Plan) -> bool {
        let is_alone = |it: parhive_schedulers::allocation::Grant| {
            it.hosts.len() == 1 && it.own_place(&machine::host_name()).is_some()
        };
        plan.site.kind() == SchedulerKind::Allocation && is_alone(fleet::grant(plan))
    }

    /// A scheduler can take long to answer, and the hub must go on meanwhile.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = self.site.clone();
        let asked = tokio::task::spawn_blocking(move || at_desk(&site, question)).await;
        asked.context(ErrorId::System, "the scheduler cannot be asked", "Try again.")?
    }

    pub async fn start(parhive: &Executable, plan: Plan) -> Result<Self> {
        let name = format!("parhive-{}", hex(&random_bytes::<4>()));
        let folder = Folder(as_path(&plan.site.storage).join(name.replace("parhive", "Pool")));
        files::create_private_folder(&folder.0)
            .map_err(|cause| files::failure(&folder.0, cause))?;
        let mut source =
            Self { folder: folder.clone(), site: plan.site.clone().into(), nodes: None };
        if plan.site.kind() == SchedulerKind::Allocation {
            source.nodes = Some(Nodes::Here(Fleet::launch(parhive, folder, plan)?));
            return Ok(source);
        }
        folder.write(&plan)?;
        let Plan { workers: slots, threads: cores, memory, per_node, .. } = plan;
        let script = Script {
            command: vec![parhive.0.clone(), "allocation-pool".into(), as_bytes(&folder.0)],
            run: Some((folder.0.clone(), 1)),
        };
        let shape = Shape { slots, cores, memory, per_node };
        let order = Order { name, shape, array: None, folder: folder.0, keeps_log: false };
        let id = source.ask(move |desk| desk.submit(&desk.prepare(&order, &script)?)).await?;
        source.nodes = Some(Nodes::Submitted { id, since: Instant::now(), polled: Instant::now() });
        Ok(source)
    }

    fn kept_log(&self) -> PathBuf {
        self.folder.0.with_file_name("last-pool.log")
    }

    /// Fails if the nodes are gone, or will not come. Returns any news of what they wait for.
    pub async fn check(&mut self, is_starting: bool) -> Result<Option<String>> {
        self.look(is_starting).await.map_err(|mut error| {
            if self.folder.log().metadata().is_ok_and(|it| it.len() > 0) {
                error.message += &format!(" The whole log is in {}.", self.kept_log().display());
            }
            error
        })
    }

    async fn look(&mut self, is_starting: bool) -> Result<Option<String>> {
        let (id, age) = match &mut self.nodes {
            Some(Nodes::Here(fleet)) => return fleet.check(is_starting).map(|()| None),
            Some(Nodes::Submitted { id, since, polled })
                if polled.elapsed() >= diagnosis::poll_interval(since.elapsed()) =>
            {
                *polled = Instant::now();
                (id.clone(), since.elapsed())
            }
            _ => return self.folder.failure().filter(|_| is_starting).map_or(Ok(None), Err),
        };
        let folder = self.folder.clone();
        self.ask(move |desk| {
            let listed = match desk.look(std::slice::from_ref(&id)) {
                Ok(listed) => listed,
                Err(error) => return Ok(Some(error.message)),
            };
            let cause = match listed.into_iter().find(|it| it.id == id).map(|it| it.phase) {
                Some(Phase::Waiting(reason)) => return Ok(Some(desk.why_waiting(&id, &reason))),
                Some(Phase::Running) => {
                    let log = diagnosis::last_words(&folder.log());
                    return Ok(Some(format!(
                        "Its job {id} runs, and its workers are starting.{log}"
                    )));
                }
                None if age < desk.lag() => return Ok(None),
                Some(Phase::Doomed(reason)) => desk.why_doomed(&id, &reason),
                Some(Phase::Ended(said)) => desk.why_ended((&id, None), &said, &folder.log()),
                None => desk.why_ended((&id, None), "", &folder.log()),
            };
            let failed = || Error::new(ErrorId::PoolStartFailed, cause);
            Err(folder.failure().filter(|_| is_starting).unwrap_or_else(failed))
        })
        .await
    }

    /// For nodes that have left, or were lost. The scheduler's accounts then show no cancellation.
    pub async fn await_end(&mut self) {
        if let Some(Nodes::Here(fleet)) = &mut self.nodes {
            fleet.end().await;
        }
        self.nodes = None;
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if let Some(Nodes::Submitted { id, .. }) = self.nodes.take() {
            at_desk(&self.site, |desk| desk.cancel(&[id])).ok();
        }
        if self.folder.log().metadata().is_ok_and(|it| it.len() > 0) {
            std::fs::rename(self.folder.log(), self.kept_log()).ok();
        }
        files::remove_folder(&self.folder.0).ok();
    }
}
