//! Notices edits to files and folders. Octave's own check misses an edit within the same second.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// No file system's times are coarser than this. A younger file can change and keep its time.
const MAX_TIME_GRANULARITY: Duration = Duration::from_secs(2);

struct Stamp {
    /// The time, length and inode; `None` for a missing file.
    metadata: Option<(SystemTime, u64, u64)>,
    /// The hash, kept while the file is so young that its metadata could miss an edit.
    content: Option<blake3::Hash>,
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let about = path.metadata().ok();
        let outline = about.and_then(|file| Some((file.modified().ok()?, file.len(), file.ino())));
        let young = outline
            .is_some_and(|(time, ..)| time.elapsed().unwrap_or_default() < MAX_TIME_GRANULARITY);
        Self { metadata: outline, content: young.then(|| content(path)) }
    }
}

fn content(path: &Path) -> blake3::Hash {
    let Ok(entries) = std::fs::read_dir(path) else {
        return blake3::hash(&std::fs::read(path).unwrap_or_default());
    };
    let mut names: Vec<_> =
        entries.flatten().map(|it| it.file_name().into_encoded_bytes()).collect();
    names.sort();
    blake3::hash(&names.join(&b'/'))
}

#[derive(Default)]
pub struct EditWatch(BTreeMap<PathBuf, Stamp>);

impl EditWatch {
    /// The caller is about to read `path`.
    pub fn watch(&mut self, path: &Path) {
        self.0.entry(path.into()).or_insert_with(|| Stamp::of(path));
    }

    /// Whether any file has changed. If so, all are forgotten, as the caller will read them anew.
    pub fn take_edited(&mut self) -> bool {
        let edited = self.0.iter_mut().any(|(path, old)| {
            let new = Stamp::of(path);
            let same_content = |old| old == new.content.unwrap_or_else(|| content(path));
            let same = new.metadata == old.metadata && old.content.is_none_or(same_content);
            *old = new;
            !same
        });
        if edited {
            self.0.clear();
        }
        edited
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_keeps_time_and_length_is_seen() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "y = 1;").unwrap();
        let time = SystemTime::now() + Duration::from_secs(3600);
        file.as_file().set_modified(time).unwrap();
        let mut watch = EditWatch::default();
        watch.watch(file.path());
        assert!(!watch.take_edited());
        std::fs::write(&file, "y = 2;").unwrap();
        file.as_file().set_modified(time).unwrap();
        assert!(watch.take_edited());
    }
}
