//! `submit`: what an Octave job takes from its client.

use std::collections::BTreeSet;

use parhive_core::model::{JobKind, Launch, Variable};
use parhive_core::{Result, stall};
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::message::cluster::Submit;

use super::home::Place;
use super::job::Job;
use super::value::Value;
use crate::attachments::{self, ClientPath};
use crate::cluster::With;
use crate::interpreter::{Source, octave};
use crate::placement;

pub fn submit_all(jobs: &Value) -> Result<()> {
    let Some(jobs) = jobs.objects::<Job>() else { return jobs.wrong("What is submitted", "a job") };
    jobs.iter().try_for_each(|job| submit(job))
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
    let with_pool = if spec.kind() == JobKind::BatchPool { spec.needs.least_workers } else { 1 };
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
            usual.max(with_pool)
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
