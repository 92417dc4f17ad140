//! Stores the names of a node's workers in its folder, for commands that cannot ask the manager.
//! Before it reconnects, a node drops any worker that has been removed from the file.

use std::path::Path;
use std::{fs, io};

use parhive_store::files;

/// The name carries the version of the format, which is a worker on each line.
const NAME: &str = "workers.v1";

pub fn read(folder: &Path) -> Option<Vec<String>> {
    Some(fs::read_to_string(folder.join(NAME)).ok()?.lines().map(Into::into).collect())
}

pub fn write(folder: &Path, workers: &[String]) -> io::Result<()> {
    files::replace(&folder.join(NAME), workers.join("\n").as_bytes())
}

/// On a full disk, no file is better than a stale one.
pub(super) fn keep(folder: &Path, workers: &[String]) {
    write(folder, workers).or_else(|_| fs::remove_file(folder.join(NAME))).ok();
}
