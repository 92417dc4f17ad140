//! `submit`: what an Octave job takes from its client.

use std::collections::BTreeSet;

use parhive_core::model::{JobKind, JobSpec, LEAD_TASK, Launch, TaskSpec, TaskStatus, Variable};
use parhive_core::{Result, fail, stall};
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::message::cluster::Submit;

use super::cluster::LocalCluster;
use super::home::Place;
use super::job::Job;
use super::value::{MAX_WORKERS, Value};
use crate::attachments::{self, ClientPath};
use crate::cluster::With;
use crate::interpreter::{Source, octave};
use crate::placement;

pub fn submit_all(jobs: &Value) -> Result<()> {
    let Some(jobs) = jobs.objects::<Job>() else { return jobs.wrong("What is submitted", "a job") };
    jobs.iter().try_for_each(|job| submit(job))
}

/// Gives a communicating job a task for each worker that it might get, and returns how many that
/// is. The queue drops those that it has no worker for when it starts.
fn add_companions(job: &Job, spec: &JobSpec, present: u32) -> Result<u32> {
    if spec.kind() == JobKind::Independent || present == 0 {
        return Ok(1);
    }
    let (cluster, [least, most]) = (&job.home.cluster, placement::range_of(&spec.needs));
    let workers = match *job.home.place {
        Place::Folder(_) => job.home.parent.get("NumWorkers")?.as_workers("NumWorkers")?,
        Place::Manager(_) => cluster.status()?.workers().count(),
    };
    let limit = job
        .home
        .parent()
        .object::<LocalCluster>()
        .and_then(|it| it.chosen_workers())
        .unwrap_or(MAX_WORKERS + 1);
    if least > limit as f64 {
        fail!(
            "job:unfit",
            "job {} needs {least} workers at once, and can have {limit}. Ask for fewer, or raise the cluster's NumWorkers.",
            job.id
        );
    }
    let wanted = (workers.min(MAX_WORKERS) as f64).clamp(least, most) as u32;
    let TaskStatus { options, work, .. } = cluster.task(job.id, LEAD_TASK, With::Work)?;
    let companion = match spec.kind() {
        JobKind::Spmd if options.max_retries > 0 => {
            fail!(
                "usage",
                "one task of an spmd job cannot run again alone. Set its MaximumRetries to 0."
            )
        }
        JobKind::Spmd => TaskSpec { id: None, options, work: work.unwrap_or_default() },
        _ => TaskSpec::pool_worker(),
    };
    let missing = std::iter::repeat_n(Ok(companion), wanted.saturating_sub(present) as usize);
    cluster.add_tasks(job.id, missing).map(|_| wanted.max(present))
}

pub fn submit(job: &Job) -> Result<()> {
    let (host, cluster, status) = (octave()?.host, &job.home.cluster, job.status()?);
    status.progress.require_pending("it cannot be submitted")?;
    let mut spec = status.spec;
    for file in &mut spec.attached_files {
        *file = as_bytes(attachments::for_path("AttachedFiles", as_path(file))?);
    }

    let path = ClientPath::read(host);
    let state = host.encode(Source::State(&path.packages))?;
    let together = add_companions(job, &spec, status.counts.total())?;
    let with_pool = if spec.kind() == JobKind::BatchPool { together } else { 1 };
    let mut launch = Launch {
        interpreter: Some(cluster.store(job.id, &state.bytes)?),
        pool_size: with_pool.saturating_sub(1),
        client_path: path.own.iter().filter(|_| spec.adds_client_path).map(as_bytes).collect(),
        threads: job.home.parent.get("NumThreads")?.as_workers("NumThreads")? as u32,
        ..Launch::default()
    };
    if spec.attaches_code {
        let mut mentions: BTreeSet<_> =
            state.mentions.into_iter().chain(spec.mentions.clone()).collect();
        for task in cluster.tasks(job.id, With::Nothing) {
            mentions.extend(task?.options.mentions);
        }
        mentions.retain(|it| !it.starts_with(b"/") || path.is_users(as_path(it)));
        launch.code = attachments::find_code(
            &path.roots,
            &spec.attached_files,
            mentions.iter().map(Vec::as_slice),
        );
    }

    let mut launch = Box::new(attachments::complete(cluster, job.id, &spec, launch, host)?);
    let workers = match *job.home.place {
        Place::Folder(_) => {
            let usual = job.home.parent.get("NumWorkers")?.as_workers("NumWorkers")? as u32;
            // Here a batch job's pool is among what its task has started.
            launch.memory = launch.memory.saturating_mul(with_pool.into());
            usual.max(together)
        }
        Place::Manager(_) => 0,
    };
    let is_afar = matches!(*job.home.place, Place::Manager(_));
    let submitter = placement::submitter(is_afar.then_some(path.packages))?;
    if let Some(seconds) = submitter.stall_seconds {
        // The job's own loops go by it too.
        launch.variables.insert(
            0,
            Variable { name: stall::VARIABLE.into(), value: seconds.to_string().into() },
        );
    }
    cluster.submit(Submit { job: job.id, launch, workers, submitter })
}
