//! Packs the files that a job takes to its nodes.

mod client_path;
mod dependencies;

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use client_path::{ClientPath, package_of};
pub use dependencies::{find_code, names_in, words};
use parhive_core::model::{JobId, JobSpec, Launch, Variable};
use parhive_core::{Context, Error, Result, fail, units};
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::{Payload, PayloadWriter};
use walkdir::WalkDir;

use crate::cluster::Cluster;
use crate::folders;
use crate::host::Host;

/// MATLAB runs these on its workers.
const HOOKS: [&str; 4] = ["poolStartup.m", "jobStartup.m", "taskStartup.m", "taskFinish.m"];
const MOST_FILES: usize = 200_000;
const MOST_BYTES: u64 = 16 << 30;

/// The full path of a file or folder that `option` names, with or without its `.m`.
pub fn existing(option: &str, given: &Path) -> Result<PathBuf> {
    let path = folders::absolute(given)?;
    match [path.clone(), path.with_added_extension("m")].into_iter().find(|path| path.exists()) {
        Some(found) => Ok(found),
        None => fail!(
            "missingFile",
            "{option} names '{}', which does not exist. Give its full path.",
            given.display()
        ),
    }
}

/// As [`existing`], for what workers find through Octave's path.
pub fn for_path(option: &str, given: &Path) -> Result<PathBuf> {
    let found = existing(option, given)?;
    let folder = if found.is_dir() { Some(found.as_path()) } else { found.parent() };
    if let Some(folder) = folder.filter(|it| as_bytes(it).contains(&b':')) {
        fail!(
            "job:attachment",
            "{option} needs '{}' on the workers' path, which cannot hold a folder with a colon in \
             its name. Rename it.",
            folder.display()
        );
    }
    Ok(found)
}

/// All that a job of any kind takes from this process. `launch` has what is particular to Octave.
pub fn complete(
    cluster: &Cluster,
    job: JobId,
    spec: &JobSpec,
    mut launch: Launch,
    host: &dyn Host,
) -> Result<Launch> {
    launch.memory = spec.needs.memory;
    if spec.needs.threads > 0 {
        launch.threads = spec.needs.threads;
    }
    launch.attached = spec.attached_files.clone();
    launch.additional_paths = spec.additional_paths.clone();
    launch.folder = match spec.folder.is_empty() {
        true => as_bytes(folders::absolute(Path::new("."))?),
        false => spec.folder.clone(),
    };
    for name in &spec.environment_variables {
        match std::env::var_os(name) {
            Some(value) => {
                launch.variables.push(Variable { name: as_bytes(name), value: as_bytes(value) })
            }
            None => host.warn(Error::new(
                "job:unsetVariable",
                format!(
                    "the environment variable '{name}' is not set here, so job {job} lacks it."
                ),
            )),
        }
    }
    let code = launch.code.iter().flat_map(|folder| &folder.files);
    let entries = list(launch.attached.iter().chain(code).map(|path| as_path(path)))?;
    if !entries.is_empty() {
        let archive = pack(&entries, host)?.into_view().map_err(Payload::no_room)?;
        launch.files = Some(cluster.store(job, &archive)?);
    }
    Ok(launch)
}

/// Of these files and folders, each under its full path.
pub fn archive<'a>(roots: impl IntoIterator<Item = &'a Path>, host: &dyn Host) -> Result<Payload> {
    pack(&list(roots.into_iter())?, host)
}

fn unreadable<T>(
    path: &Path,
    outcome: std::result::Result<T, impl std::fmt::Display>,
) -> Result<T> {
    let what = format_args!("{} cannot be attached", path.display());
    outcome.context("job:attachment", what, "Mend it, or attach only what the job needs.")
}

/// Links are followed, since their targets need not exist on a node.
fn list<'a>(roots: impl Iterator<Item = &'a Path>) -> Result<BTreeSet<PathBuf>> {
    let (mut entries, mut bytes) = (BTreeSet::new(), 0);
    for root in roots {
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            // Editors leave links that lead nowhere.
            let is_dangling =
                |it: &walkdir::Error| it.depth() > 0 && it.path().is_some_and(|it| !it.exists());
            if entry.as_ref().is_err_and(is_dangling) {
                continue;
            }
            let entry = unreadable(root, entry)?;
            let about = unreadable(entry.path(), entry.metadata())?;
            if (about.is_file() || about.is_dir()) && entries.insert(entry.into_path()) {
                bytes += about.len();
            }
            if entries.len() > MOST_FILES || bytes > MOST_BYTES {
                fail!(
                    "job:tooManyFiles",
                    "with {}, the attached files pass the limit of {MOST_FILES} files or {}. \
                     Attach less, or put the data where the nodes can read it.",
                    root.display(),
                    units::size(MOST_BYTES)
                );
            }
        }
    }
    Ok(entries)
}

fn pack(entries: &BTreeSet<PathBuf>, host: &dyn Host) -> Result<Payload> {
    struct Sink(PayloadWriter);
    impl Write for Sink {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes).map(|()| bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    for file in entries.iter().filter(|it| HOOKS.iter().any(|name| it.ends_with(name))) {
        let message = format!("{} is not run by itself. Call it from your code.", file.display());
        host.warn(Error::new("job:startupFile", message));
    }
    let mut archive =
        tar::Builder::new(BufWriter::with_capacity(1 << 20, Sink(Default::default())));
    for path in entries {
        if host.interrupted() {
            return Err(Error::interrupted());
        }
        unreadable(path, add(&mut archive, path))?;
    }
    let finish = || archive.into_inner()?.into_inner().map_err(io::Error::from)?.0.finish();
    finish().map_err(Payload::no_room)
}

fn add(archive: &mut tar::Builder<impl Write>, path: &Path) -> io::Result<()> {
    let (about, mut header) = (path.metadata()?, tar::Header::new_gnu());
    header.set_metadata(&about);
    // The node must be able to remove its copy.
    header
        .set_mode(about.permissions().mode() & 0o777 | if about.is_dir() { 0o700 } else { 0o600 });
    let name = path.strip_prefix("/").unwrap_or(path);
    if about.is_dir() {
        return archive.append_data(&mut header, name, io::empty());
    }
    // The entry gets the length that was read, even of a file that is growing.
    let content = std::fs::read(path)?;
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, &content[..])
}
