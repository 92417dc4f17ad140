//! Describes files for a manifest, and compares a node's files with one.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use parhive_core::model::{ManifestEntry, Toolbox};
use parhive_store::files::{as_bytes, as_path};

/// Up to this size, content is compared even if the times agree.
const SMALL_FILE: u64 = 64 << 10;

pub fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |it| it.as_nanos() as i64)
}

/// `None` for what is missing, or neither a file nor a folder.
pub fn describe(path: &Path) -> Option<ManifestEntry> {
    let metadata = path.metadata().ok().filter(|it| it.is_file() || it.is_dir())?;
    let time = |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    Some(ManifestEntry {
        path: as_bytes(path),
        mode: metadata.mode(),
        size: metadata.len(),
        modified: time(metadata.mtime(), metadata.mtime_nsec()),
        changed: time(metadata.ctime(), metadata.ctime_nsec()),
        ..ManifestEntry::default()
    })
}

/// Describes a code folder, with no entries yet.
pub fn toolbox(folder: &Path) -> Option<Toolbox> {
    let (root, metadata) =
        (describe(folder).filter(ManifestEntry::is_folder)?, folder.metadata().ok()?);
    let created = |it: &Metadata| it.created().map_or(0, nanoseconds);
    let (device, inode, created) = (metadata.dev(), metadata.ino(), created(&metadata));
    Some(Toolbox { root, device, inode, created, ..Toolbox::default() })
}

/// Equal in two processes only if they run on the same machine, in the same boot.
pub fn machine() -> Vec<u8> {
    parhive_sys::machine::boot_id().into_bytes()
}

pub fn digest(file: &Path) -> Option<Vec<u8>> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(fs::File::open(file).ok()?).ok()?;
    Some(hasher.finalize().as_bytes().into())
}

pub fn is_unchanged(was: &ManifestEntry, now: &ManifestEntry) -> bool {
    (was.size, was.modified) == (now.size, now.modified)
}

/// Whether `own` is the same folder as the client's, and not just one with the same name.
pub(super) fn is_shared(clients: &Toolbox, own: &Toolbox, is_same_machine: bool) -> bool {
    let times = [clients.created, own.created];
    let is_same_inode = clients.inode == own.inode && (times.contains(&0) || times[0] == times[1]);
    if is_same_machine {
        return is_same_inode && clients.device == own.device;
    }
    // Some network file systems number inodes on each host. A copy never has the same ctime.
    is_same_inode || clients.root.changed == own.root.changed
}

/// Whether the node's file matches the client's, whose `copy` exists if it was sent along.
pub(super) fn has_same_content(clients: &ManifestEntry, own: &ManifestEntry, copy: &Path) -> bool {
    if clients.size != own.size || own.is_folder() {
        return false;
    }
    let can_compare = clients.is_copied || !clients.digest.is_empty();
    if !can_compare || (clients.size > SMALL_FILE && is_unchanged(clients, own)) {
        return is_unchanged(clients, own);
    }
    let wanted = if clients.is_copied { digest(copy) } else { Some(clients.digest.clone()) };
    wanted.is_some() && wanted == digest(as_path(&own.path))
}
