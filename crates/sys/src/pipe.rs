//! Reads pipes without waiting.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{ioctl_fionread, read, retry_on_intr};

/// The reading end and the writing end. Neither passes to a program that this process starts.
pub fn new() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

pub fn set_nonblocking(end: impl AsFd) -> io::Result<()> {
    Ok(fcntl_setfl(end, OFlags::NONBLOCK)?)
}

/// Whether all that was written has been read. Either end can tell.
pub fn is_empty(end: impl AsFd) -> bool {
    ioctl_fionread(end) == Ok(0)
}

/// All that is in the pipe, which may be nothing. Only one thread may read at a time.
pub fn read_available(reader: impl AsFd) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; ioctl_fionread(&reader)? as usize];
    if !bytes.is_empty() {
        let length = retry_on_intr(|| read(&reader, &mut bytes))?;
        bytes.truncate(length);
    }
    Ok(bytes)
}
