//! Reports the changes that this machine makes to files and folders. It misses what other machines
//! write to a shared disk.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

const CHANGES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF);

pub struct FileWatcher(OwnedFd);

/// Stands for one watched file or folder, under whatever name it was added.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

pub struct FileChange<'a> {
    pub watch: WatchId,
    /// The entry that has changed, if a folder is watched.
    pub name: Option<&'a OsStr>,
    /// Whether a file's content was written, and nothing else happened.
    pub is_write: bool,
}

impl FileWatcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// Watches a file, or a folder and its entries. `None` if `path` is missing or unreadable.
    pub fn add(&self, path: &Path) -> io::Result<Option<WatchId>> {
        match inotify::add_watch(&self.0, path, CHANGES) {
            Err(Errno::NOENT | Errno::ACCESS) => Ok(None),
            watch => Ok(Some(WatchId(watch?))),
        }
    }

    /// Calls `on_change` for each change since the last call. It does not wait.
    pub fn take_changes(&self, mut on_change: impl FnMut(FileChange)) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        while let Ok(event) = reader.next() {
            on_change(FileChange {
                watch: WatchId(event.wd()),
                name: event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())),
                is_write: event.events() == ReadFlags::MODIFY,
            });
        }
    }
}
