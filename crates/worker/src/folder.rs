//! Tracks a folder that a pool's worker has entered as part of its set-up. The worker stays there
//! until its client changes folder.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Folders {
    /// The folder on this node that stands for the client's current one.
    clients: Option<PathBuf>,
    /// Changes whenever the client changes folder.
    revision: u64,
    /// The folder that the worker has entered by itself, if any.
    own: Option<PathBuf>,
}

fn folders() -> MutexGuard<'static, Folders> {
    static FOLDERS: Mutex<Folders> = Mutex::new(Folders { clients: None, revision: 0, own: None });
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Forgets the worker's own folder if the client has changed folder.
pub fn follow_revision(revision: u64) {
    let mut folders = folders();
    if std::mem::replace(&mut folders.revision, revision) != revision {
        folders.own = None;
    }
}

pub fn set_client_folder(folder: &Path) {
    folders().clients = folder.canonicalize().ok();
}

/// Makes the current folder the worker's own, unless it is the client's.
pub fn keep() {
    let mut folders = folders();
    folders.own = std::env::current_dir().ok().filter(|it| Some(it) != folders.clients.as_ref());
}

pub fn own() -> Option<PathBuf> {
    folders().own.clone()
}
