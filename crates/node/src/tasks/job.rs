//! What a node holds of a job while it runs the job's tasks.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use parhive_core::Result;
use parhive_core::model::{Blob, JobId, Launch, Seat};
use parhive_protocol::Token;
use parhive_protocol::worker::{JobSetup, Origin};
use parhive_store::files::{as_bytes, as_path};
use parhive_transport::Payload;
use tempfile::TempDir;
use tokio::sync::{Mutex, OnceCell, watch};
use tokio::task::spawn_blocking;

use super::{Tasks, Visit, cannot_start};
use crate::message_router::mpi::World;
use crate::message_router::{Link, Office};

/// Enough for a function and its arguments on several workers.
const RECENT_VALUES: usize = 4;

pub struct Job {
    pub id: JobId,
    pub launch: Launch,
    pub origin: Origin,
    /// The latest connection of its pool's client.
    pub visit: watch::Sender<Option<Rc<Visit>>>,
    office: std::cell::OnceCell<Option<Rc<Office>>>,
    /// Removed with the job's last worker.
    copies: OnceCell<TempDir>,
    /// Large values that the next tasks may share, by digest.
    recent: Mutex<Vec<(Vec<u8>, Payload)>>,
}

impl Job {
    pub fn new(id: JobId, launch: Launch, origin: Origin, world: Option<Rc<World>>) -> Rc<Self> {
        let (visit, office, copies, recent) = Default::default();
        let job = Self { id, launch, origin, visit, office, copies, recent };
        if let Some(world) = world {
            job.office.get_or_init(|| Office::open(Some(Link::Mpi(world))));
        }
        Rc::new(job)
    }

    pub fn office(&self) -> Option<Rc<Office>> {
        self.office.get_or_init(|| Office::open(self.origin.manager.clone().map(Link::Tcp))).clone()
    }

    /// Comparing hashes takes constant time.
    pub fn admits(&self, token: &Token) -> bool {
        let own = self.origin.manager.iter().flat_map(|access| &access.tokens);
        own.map(|own| blake3::hash(own)).any(|own| own == blake3::hash(token))
    }

    pub async fn setup(&self, tasks: &Tasks, seat: Seat) -> Result<JobSetup> {
        let copies = as_bytes(self.copies(tasks).await?);
        Ok(JobSetup { launch: self.launch.clone(), copies, seat, origin: self.origin.clone() })
    }

    /// The folder that holds the attached files, each under its path on the client.
    pub async fn copies(&self, tasks: &Tasks) -> Result<&Path> {
        let unpack = async || {
            let archive = match &self.launch.files {
                Some(blob) => Some(tasks.values.load(self.id, blob).await?),
                None => None,
            };
            let folder = tasks.scratch_folder(self.id).map_err(cannot_start)?;
            let start = as_path(&self.launch.folder).to_path_buf();
            let unpacked = spawn_blocking(move || unpack(folder, archive, start)).await;
            unpacked.map_err(cannot_start)?.map_err(cannot_start)
        };
        Ok(self.copies.get_or_try_init(unpack).await?.path())
    }

    /// A value that many tasks get crosses to this node once, and its workers share the memory.
    pub async fn value(&self, tasks: &Tasks, blob: &Blob) -> Result<Payload> {
        if blob.is_inline() {
            return tasks.values.load(self.id, blob).await;
        }
        let mut recent = self.recent.lock().await;
        let payload = match recent.iter().position(|(digest, _)| *digest == blob.digest) {
            Some(place) => recent.remove(place).1,
            None => tasks.values.load(self.id, blob).await?,
        };
        recent.insert(0, (blob.digest.clone(), payload.try_clone().map_err(cannot_start)?));
        recent.truncate(RECENT_VALUES);
        Ok(payload)
    }
}

fn unpack(folder: TempDir, archive: Option<Payload>, start: PathBuf) -> io::Result<TempDir> {
    if let Some(archive) = archive {
        // This refuses an entry that would land outside the folder.
        tar::Archive::new(&*archive.into_view()?).unpack(&folder)?;
    }
    let names = start.components().filter(|it| matches!(it, std::path::Component::Normal(_)));
    fs::create_dir_all(folder.path().join(names.collect::<PathBuf>()))?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_cannot_write_outside_its_folder() {
        let outside = TempDir::new().unwrap();
        let absolute = format!("{}/escaped", outside.path().display());
        for name in ["../escaped", "a/../../escaped", &absolute, "link/escaped"] {
            let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
            header.set_size(0);
            header.set_entry_type(tar::EntryType::Symlink);
            archive.append_link(&mut header, "link", outside.path()).unwrap();
            // The library's own setter refuses such names.
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(1);
            header.set_mode(0o644);
            header.set_cksum();
            archive.append(&header, &b"x"[..]).unwrap();
            let payload = Payload::from_bytes(&archive.into_inner().unwrap()).unwrap();
            let _kept = unpack(TempDir::new_in(&outside).unwrap(), Some(payload), "../up".into());
            assert!(
                !outside.path().join("escaped").exists() && !outside.path().join("up").exists()
            );
        }
    }
}
