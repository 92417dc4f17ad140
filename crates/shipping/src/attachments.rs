//! Checks the files and folders that a user attaches, and lists what they hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parhive_config::folders;
use parhive_core::{Context, ErrorId, Result, fail, units};
use parhive_store::files::as_bytes;
use parhive_worker::overlay;
use walkdir::WalkDir;

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 16 << 30;

/// The full path of a file or folder that `option` names, with or without its `.m`.
pub fn existing(option: &str, given: &Path) -> Result<PathBuf> {
    let path = folders::absolute(given)?;
    match [path.clone(), path.with_added_extension("m")].into_iter().find(|path| path.exists()) {
        Some(found) => Ok(found),
        None => fail!(
            ErrorId::MissingFile,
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
            ErrorId::JobAttachment,
            "{option} needs '{}' on the workers' path, which cannot hold a folder with a colon in \
             its name. Rename it.",
            folder.display()
        );
    }
    Ok(found)
}

/// Replaces the prefix `from` of `path` by `to`.
pub fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter().chain(path.strip_prefix(from).unwrap_or(path)).collect()
}

pub fn unreadable<T>(
    path: &Path,
    outcome: std::result::Result<T, impl std::fmt::Display>,
) -> Result<T> {
    let what = format_args!("{} cannot be attached", path.display());
    outcome.context(ErrorId::JobAttachment, what, "Mend it, or attach only what the job needs.")
}

/// Lists all the files and folders in `roots`. Links are followed, since their targets need not
/// exist on a node.
pub fn list<'a>(roots: impl Iterator<Item = &'a Path>) -> Result<BTreeSet<PathBuf>> {
    let (mut entries, mut bytes) = (BTreeSet::new(), 0);
    for root in roots {
        let source = overlay::source(root);
        let walk = WalkDir::new(&source).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            // Editors leave links that lead nowhere.
            let is_dangling =
                |it: &walkdir::Error| it.depth() > 0 && it.path().is_some_and(|it| !it.exists());
            if entry.as_ref().is_err_and(is_dangling) {
                continue;
            }
            let entry = unreadable(root, entry)?;
            let info = unreadable(entry.path(), entry.metadata())?;
            if (info.is_file() || info.is_dir())
                && entries.insert(rebased(entry.path(), &source, root))
            {
                bytes += info.len();
            }
            if entries.len() > MAX_FILES || bytes > MAX_BYTES {
                fail!(
                    ErrorId::JobTooManyFiles,
                    "with {}, the attached files pass the limit of {MAX_FILES} files or {}. \
                     Attach less, or put the data where the nodes can read it.",
                    root.display(),
                    units::size(MAX_BYTES)
                );
            }
        }
    }
    Ok(entries)
}
