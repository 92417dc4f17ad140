//! The files that a pool's client sends while its workers run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

/// The files of the latest archive of each name.
#[derive(Default)]
pub struct Shipments(BTreeMap<Vec<u8>, BTreeSet<PathBuf>>);

impl Shipments {
    /// A worker may read a file at any moment, so each changes at once, and only if it must.
    pub fn unpack(&mut self, folder: &Path, name: Vec<u8>, archive: &[u8]) -> io::Result<()> {
        let mut files = BTreeSet::new();
        for entry in tar::Archive::new(archive).entries()? {
            let mut entry = entry?;
            let (kind, mode) = (entry.header().entry_type(), entry.header().mode()?);
            let path = entry.path()?.into_owned();
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(io::Error::other(format!(
                    "{} lies outside its folder",
                    path.display()
                )));
            }
            let place = folder.join(path);
            if kind.is_dir() {
                fs::create_dir_all(&place)?;
            } else if kind.is_file() {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                if fs::read(&place).ok().is_none_or(|old| old != content) {
                    replace(&place, &content, mode)?;
                }
                files.insert(place);
            }
        }
        let before = self.0.insert(name, files).unwrap_or_default();
        let gone = before.iter().filter(|file| self.0.values().all(|it| !it.contains(*file)));
        // A worker may have removed it.
        gone.for_each(|file| _ = fs::remove_file(file));
        Ok(())
    }
}

fn replace(place: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode & 0o777))?;
    Ok(draft.persist(place).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(files: &[(&str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_cksum();
            builder.append(&header, text.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn an_archive_replaces_the_last_of_its_name_and_stays_in_its_folder() {
        let (root, mut shipments) = (tempfile::tempdir().unwrap(), Shipments::default());
        let folder = root.path().join("copies");
        let mut send = |name: &str, files| shipments.unpack(&folder, name.into(), &archive(files));
        send("code", &[("a/f.m", "1"), ("a/g.m", "1"), ("shared", "1")]).unwrap();
        send("data", &[("shared", "1")]).unwrap();
        send("code", &[("a/f.m", "2")]).unwrap();
        let read = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
        assert_eq!(["a/f.m", "a/g.m", "shared"].map(read), ["2", "", "1"]);
        assert!(send("code", &[("../out", "")]).is_err() && !root.path().join("out").exists());
    }
}
