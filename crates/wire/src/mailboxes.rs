//! A private folder of sockets, through which the workers on one node send each other letters.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use crate::Link;

/// The node's own mailbox, for letters to other nodes.
pub const COURIER: u32 = u32::MAX;

/// A socket's address is too short for some temporary folders.
pub fn short_path(folder: &File, name: impl AsRef<Path>) -> PathBuf {
    Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name)
}

pub struct Mailboxes(File);

impl Mailboxes {
    /// Its lock shows that the folder is in use. Where that fails, so does a sweeper's.
    pub fn open(folder: &Path) -> io::Result<Self> {
        File::open(folder).inspect(|it| _ = it.try_lock_shared()).map(Self)
    }

    /// It takes the place of an earlier one of that number in one step.
    pub fn bind(&self, number: u32) -> io::Result<OwnedFd> {
        let draft = short_path(&self.0, "new");
        let socket = UnixDatagram::bind(&draft)?;
        fs::rename(draft, short_path(&self.0, number.to_string())).map(|()| socket.into())
    }

    /// Fails with `NotFound` until its worker has been started.
    pub fn connect(&self, number: u32) -> io::Result<Link> {
        let socket = UnixDatagram::unbound()?;
        socket.connect(short_path(&self.0, number.to_string()))?;
        Ok(OwnedFd::from(socket).into())
    }
}
