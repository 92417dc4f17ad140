//! The folder that a pool's worker has entered as part of its set-up. It stays there until its client
//! changes folder.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Folders {
    /// What stands for the client's on this node.
    clients: Option<PathBuf>,
    revision: u64,
    own: Option<PathBuf>,
}

fn folders() -> MutexGuard<'static, Folders> {
    static FOLDERS: Mutex<Folders> = Mutex::new(Folders { clients: None, revision: 0, own: None });
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn follow_revision(revision: u64) {
    let mut folders = folders();
    if std::mem::replace(&mut folders.revision, revision) != revision {
        folders.own = None;
    }
}

pub fn note_clients(folder: &Path) {
    folders().clients = folder.canonicalize().ok();
}

/// The current folder is the worker's own from now on.
pub fn keep() {
    let mut folders = folders();
    folders.own = std::env::current_dir().ok().filter(|it| Some(it) != folders.clients.as_ref());
}

pub fn own() -> Option<PathBuf> {
    folders().own.clone()
}
