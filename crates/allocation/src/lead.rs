//! Runs a job whose tasks need each other, on all the nodes of one allocation. A private manager
//! places them, and all that it decides is copied to the job's folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use parhive_core::model::{TaskId, TaskSpec, WaitCause};
use parhive_core::queue::Effect;
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_manager::News;
use parhive_node::{Recorder, look_interval, may_be_eviction};
use parhive_protocol::cluster::{AddTasks, Cancel, Request, Submit, TASKS_AT_ONCE, Target};
use parhive_store::files::as_bytes;
use parhive_store::folder::{Cancellation, LogWriter};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::executable::Executable;
use crate::fleet::{self, FAREWELL, Fleet};
use crate::hub::{Hub, Line, Reach};
use crate::plan::{Folder, Plan};

/// If the scheduler is ending the allocation, its signal arrives within this time.
const EVICTION: Duration = Duration::from_secs(1);

struct Lead<'a> {
    recorder: &'a mut Recorder,
    /// By task, or for the whole job.
    cancelled: BTreeMap<Option<TaskId>, Error>,
    is_over: bool,
}

pub async fn see_through(
    parhive: &Executable,
    storage: &Path,
    recorder: &mut Recorder,
) -> Result<()> {
    let job = &recorder.folder;
    let submission = job.submission.clone().unwrap_or_default();
    let dispatch = submission.dispatch.unwrap_or_default();
    let mut plan = Plan {
        site: dispatch.site,
        octave: dispatch.octave,
        workers: dispatch.layout.workers,
        threads: submission.launch.threads.max(1),
        memory: job.spec.needs.memory,
        per_node: job.spec.needs.tasks_per_node,
        storage: as_bytes(storage),
        job: job.progress.id,
        ..Plan::default()
    };
    let reach =
        if fleet::grant(&plan).hosts.len() > 1 { Reach::OtherHosts("") } else { Reach::ThisHost };
    let (teller, mut news) = mpsc::unbounded_channel();
    let mut hub = Hub::open(&plan.site, reach, (plan.job, teller)).await?;
    plan.hub = hub.nodes_access.clone();
    let mut fleet = Fleet::launch(parhive, Folder(job.dispatch_folder(dispatch.number)), plan)?;

    let mut lead = Lead { recorder, cancelled: BTreeMap::new(), is_over: false };
    let outcome = lead.conduct(&mut hub.line, &mut fleet, &mut news).await;
    if outcome.is_err() {
        sleep(EVICTION).await;
    }
    if hub.line.dismiss_nodes().await.unwrap_or_default() {
        timeout(FAREWELL, fleet.end()).await.ok();
    }
    while let Ok(last) = news.try_recv() {
        if let News::Printed(text) = last {
            lead.recorder.add_output(text);
        }
    }
    outcome
}

impl Lead<'_> {
    async fn conduct(
        &mut self,
        hub: &mut Line,
        fleet: &mut Fleet,
        news: &mut mpsc::UnboundedReceiver<News>,
    ) -> Result<()> {
        let meanwhile = async |progress| {
            self.recorder.tell_reason(WaitCause::Allocation.as_ref(), progress);
            self.recorder.folder.read_changes()
        };
        fleet.assemble(hub, meanwhile).await?;
        self.hand_over(hub).await?;
        let (began, mut looked) = (Instant::now(), Instant::now());
        while !self.is_over {
            let (interval, mut heard) = (look_interval(began.elapsed()), Vec::new());
            timeout(interval, news.recv_many(&mut heard, usize::MAX)).await.ok();
            self.copy(heard).await?;
            if !self.is_over && looked.elapsed() >= interval {
                fleet.check(false)?;
                self.pass_cancellations(hub).await?;
                self.explain(hub).await?;
                if self.recorder.is_asked_for_findings() {
                    self.recorder.tell_findings(hub.ask(Request::Examine(false)).await?.findings);
                }
                self.recorder.persist(LogWriter::sync).await?;
                looked = Instant::now();
            }
        }
        Ok(())
    }

    /// Values stay in the folder, where the nodes read them.
    async fn hand_over(&mut self, hub: &mut Line) -> Result<()> {
        let folder = &self.recorder.folder;
        let (job, submission) = (folder.progress.id, folder.submission.clone().unwrap_or_default());
        hub.ask(Request::CreateJob(folder.spec.clone())).await?;
        for ids in folder.part(1).chunks(TASKS_AT_ONCE) {
            let tasks = ids.iter().filter_map(|id| folder.tasks.get(id)).map(|task| TaskSpec {
                id: Some(task.id),
                options: task.options.clone(),
                work: task.work.clone().unwrap_or_default(),
            });
            hub.ask(Request::AddTasks(AddTasks { job, tasks: tasks.collect() })).await?;
        }
        self.pass_cancellations(hub).await?;
        let (launch, submitter) = (submission.launch.into(), submission.submitter);
        match hub.ask(Request::Submit(Submit { job, launch, submitter, ..Submit::default() })).await
        {
            Err(error) if !self.cancelled.contains_key(&None) => Err(error),
            _ => Ok(()),
        }
    }

    async fn pass_cancellations(&mut self, hub: &mut Line) -> Result<()> {
        let folder = &mut self.recorder.folder;
        folder.read_changes()?;
        for (_, Cancellation { task, why }) in std::mem::take(&mut folder.cancellations) {
            let target = Target { job: folder.progress.id, task };
            self.cancelled.insert(task, why);
            // The task may have been deleted before the submission.
            hub.ask(Request::Cancel(Cancel { target, message: String::new() })).await.ok();
        }
        Ok(())
    }

    async fn explain(&mut self, hub: &mut Line) -> Result<()> {
        for status in hub.ask(Request::Job(self.recorder.folder.progress.id)).await?.jobs {
            if status.waits_for(WaitCause::Unfit) {
                fail!(
                    ErrorId::JobUnfit,
                    "the job does not fit its allocation: {}",
                    status.obstacle
                );
            }
            self.recorder.tell_reason(&status.cause, status.obstacle);
        }
        Ok(())
    }

    async fn copy(&mut self, heard: Vec<News>) -> Result<()> {
        let mut doubt = None;
        for item in heard {
            let mut effect = match item {
                News::Printed(text) => {
                    self.recorder.add_output(text);
                    continue;
                }
                News::Effect(effect) => *effect,
            };
            if let Effect::SaveTask { task, progress, .. } = &mut effect
                && let Some(failure) = &mut progress.error
            {
                doubt = doubt.or(may_be_eviction(failure));
                let asked = self.cancelled.get(&Some(*task)).or(self.cancelled.get(&None));
                if let Some(why) = asked.filter(|_| failure.error.is(ErrorId::TaskCancelled)) {
                    failure.error = why.clone();
                }
            }
            self.is_over |= matches!(self.recorder.record(effect), Some(Effect::SaveJob(_)));
        }
        if let Some(time) = doubt {
            sleep(time).await;
        }
        self.recorder.persist(LogWriter::flush).await
    }
}
