//! `submit`: what an Octave job takes from its client.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parhive_core::Result;
use parhive_core::model::Launch;
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::message::cluster::{Request, Submit};

use super::home::Place;
use super::job::Job;
use super::value::Value;
use crate::cluster::With;
use crate::interpreter::{Source, octave};
use crate::{attachments, folders};

pub fn submit_all(jobs: &Value) -> Result<()> {
    let Some(jobs) = jobs.objects::<Job>() else { return jobs.wrong("What is submitted", "a job") };
    jobs.iter().try_for_each(|job| submit(job))
}

/// The installed package that holds `path`, if any.
fn package_of(path: &Path) -> Option<String> {
    let read = |folder: &Path| std::fs::read(folder.join("packinfo/DESCRIPTION")).ok();
    let description = path.ancestors().find_map(read)?;
    String::from_utf8_lossy(&description).lines().find_map(|line| {
        let (key, name) = line.split_once(':')?;
        key.eq_ignore_ascii_case("name").then(|| name.trim().to_lowercase())
    })
}

/// Whether `path` is in one of Octave's own folders, such as /usr/share/octave.
fn is_octaves(path: &Path, prefix: &Path) -> bool {
    let Ok(rest) = path.strip_prefix(prefix) else { return false };
    let is_system = ["share", "lib", "lib64", "libexec"].iter().any(|top| rest.starts_with(top));
    is_system && rest.iter().any(|part| part == "octave")
}

pub fn submit(job: &Job) -> Result<()> {
    let (host, cluster, status) = (octave()?.host, &job.home.cluster, job.status()?);
    status.progress.require_pending("it cannot be submitted")?;
    let mut spec = status.spec;
    for file in &mut spec.attached_files {
        *file = as_bytes(attachments::existing("AttachedFiles", as_path(file))?);
    }

    // Nodes have an Octave and packages of their own.
    let (prefix, mut packages, mut own) = (host.prefix(), Vec::new(), Vec::<PathBuf>::new());
    let is_users = |path: &Path| !is_octaves(path, &prefix) && package_of(path).is_none();
    for folder in host.path() {
        let may_be_package =
            !is_octaves(&folder, &prefix) || folder.iter().any(|part| part == "packages");
        match may_be_package.then(|| package_of(&folder)).flatten() {
            Some(name) if name != "parhive" && !packages.contains(&name) => {
                packages.insert(0, name)
            }
            None if !is_octaves(&folder, &prefix) => own.push(folder),
            _ => {}
        }
    }
    let state = host.encode(Source::State(&packages))?;
    let mut launch = Launch {
        interpreter: Some(cluster.store(job.id, &state.bytes)?),
        client_path: own.iter().filter(|_| spec.adds_client_path).map(as_bytes).collect(),
        threads: job.home.parent.get("NumThreads")?.as_workers("NumThreads")? as u32,
        ..Launch::default()
    };
    if spec.attaches_code {
        let mut mentions: BTreeSet<_> =
            state.mentions.into_iter().chain(spec.mentions.clone()).collect();
        for task in cluster.tasks(job.id, With::Nothing) {
            mentions.extend(task?.options.mentions);
        }
        mentions.retain(|it| !it.starts_with(b"/") || is_users(as_path(it)));
        own.splice(..0, folders::absolute(Path::new(".")).ok().filter(|here| is_users(here)));
        launch.code =
            attachments::find_code(&own, &spec.attached_files, mentions.iter().map(Vec::as_slice));
    }

    let launch = attachments::complete(cluster, job.id, &spec, launch, host)?.into();
    let workers = match *job.home.place {
        Place::Folder(_) => job.home.parent.get("NumWorkers")?.as_workers("NumWorkers")? as u32,
        Place::Manager(_) => 0,
    };
    cluster.tell(Request::Submit(Submit { job: job.id, launch, workers }))
}
