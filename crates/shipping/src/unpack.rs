//! Unpacks attachments on a node, for jobs and pools alike.
//!
//! An archive cannot write outside its folder:
//!
//! - A path that is absolute or has a `..` is refused.
//! - A link on the way to a file is replaced by a folder, and never followed.
//! - Only files and folders are made. Links and devices are skipped.
//! - The setuid, setgid and sticky bits are dropped.
//!
//! A worker may read a file at any moment, so each is replaced atomically, and only if it differs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, FileTimes, Permissions};
use std::io::{self, Cursor, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

/// Where the times of files and the permissions of folders come from.
#[derive(Clone, Copy, PartialEq)]
enum Metadata {
    FromClient,
    /// Octave reloads a function only if its file is newer than its last parse.
    Fresh,
}

/// Unpacks a job's one archive, and creates the copy of `working_folder`, in which its tasks start.
pub fn unpack_job_files(folder: &Path, archive: &[u8], working_folder: &Path) -> io::Result<()> {
    unpack(folder, archive, Metadata::FromClient)?;
    let names = working_folder.components().filter(is_plain_name);
    create_folders(folder, &names.collect::<PathBuf>())
}

/// The files that a pool's client sends while its workers run, by the name of their archive.
#[derive(Default)]
pub struct PoolFiles(BTreeMap<Vec<u8>, BTreeSet<PathBuf>>);

impl PoolFiles {
    /// Replaces the previous archive of this name, and removes the files that no archive has left.
    pub fn unpack(&mut self, folder: &Path, name: Vec<u8>, archive: &[u8]) -> io::Result<()> {
        let files = unpack(folder, archive, Metadata::Fresh)?;
        let previous = self.0.insert(name, files).unwrap_or_default();
        for file in previous.iter().filter(|file| !self.0.values().any(|kept| kept.contains(*file)))
        {
            // A worker may have removed it.
            fs::remove_file(file).ok();
        }
        Ok(())
    }
}

/// Returns the paths of the archive's files.
fn unpack(folder: &Path, archive: &[u8], metadata: Metadata) -> io::Result<BTreeSet<PathBuf>> {
    fs::create_dir_all(folder)?;
    let mut files = BTreeSet::new();
    for entry in tar::Archive::new(Cursor::new(archive)).entries_with_seek()? {
        let entry = entry?;
        let (header, path) = (entry.header(), entry.path()?);
        if !path.components().all(|part| is_plain_name(&part)) {
            return Err(outside(&path));
        }
        let (target, mode) = (folder.join(&path), header.mode()? & 0o777);
        if header.entry_type().is_dir() {
            create_folders(folder, &path)?;
            if metadata == Metadata::FromClient {
                // The node must be able to fill the folder, and to remove it.
                fs::set_permissions(&target, Permissions::from_mode(mode | 0o700))?;
            }
        } else if header.entry_type().is_file() {
            let parent = path.parent().ok_or_else(|| outside(&path))?;
            create_folders(folder, parent)?;
            let content = slice(archive, entry.raw_file_position(), entry.size())
                .ok_or(ErrorKind::UnexpectedEof)?;
            if fs::read(&target).ok().is_none_or(|old| old != content) {
                let modified = modified(header).filter(|_| metadata == Metadata::FromClient);
                replace(&target, content, mode, modified)?;
            }
            files.insert(target);
        }
    }
    Ok(files)
}

fn is_plain_name(part: &Component) -> bool {
    matches!(part, Component::Normal(_))
}

fn outside(path: &Path) -> io::Error {
    io::Error::other(format!("{} lies outside its folder", path.display()))
}

fn slice(archive: &[u8], start: u64, size: u64) -> Option<&[u8]> {
    archive.get(usize::try_from(start).ok()?..)?.get(..usize::try_from(size).ok()?)
}

fn modified(header: &tar::Header) -> Option<SystemTime> {
    // Some programs take a time of 0 for a missing file.
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime().ok()?.max(1)))
}

/// Creates `relative` below `root`. Workers link to the node's own folders from there, and those
/// must not be written to, so a link is replaced.
fn create_folders(root: &Path, relative: &Path) -> io::Result<()> {
    let mut folder = root.to_path_buf();
    for name in relative {
        folder.push(name);
        match fs::symlink_metadata(&folder) {
            Ok(found) if found.is_symlink() => {
                fs::remove_file(&folder)?;
                fs::create_dir_all(&folder)?;
            }
            Ok(found) if found.is_dir() => {}
            _ => fs::create_dir_all(&folder)?,
        }
    }
    Ok(())
}

fn replace(file: &Path, content: &[u8], mode: u32, modified: Option<SystemTime>) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(content)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    if let Some(time) = modified {
        draft.as_file().set_times(FileTimes::new().set_accessed(time).set_modified(time))?;
    }
    Ok(draft.persist(file).map(drop)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    const CLIENT_TIME: i64 = 1_000_000;

    fn add_files(mut builder: tar::Builder<Vec<u8>>, files: &[(&str, &str)]) -> Vec<u8> {
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            // The library's own setter refuses unsafe names.
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(text.len() as u64);
            header.set_mode(0o4750);
            header.set_mtime(CLIENT_TIME as u64);
            header.set_cksum();
            builder.append(&header, text.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn archive(files: &[(&str, &str)]) -> Vec<u8> {
        add_files(tar::Builder::new(Vec::new()), files)
    }

    #[test]
    fn a_path_that_leaves_the_folder_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let (folder, escaped) = (root.path().join("copies"), root.path().join("out"));
        for name in ["../out", "a/../../out", escaped.to_str().unwrap()] {
            let error = unpack(&folder, &archive(&[(name, "x")]), Metadata::Fresh).unwrap_err();
            assert!(error.to_string().ends_with("lies outside its folder"), "{name}: {error}");
            assert!(!escaped.exists(), "{name}");
        }
    }

    #[test]
    fn a_link_in_the_folder_is_not_followed() {
        let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        symlink(outside.path(), folder.path().join("link")).unwrap();
        unpack(folder.path(), &archive(&[("link/f", "x")]), Metadata::Fresh).unwrap();
        assert!(folder.path().join("link/f").is_file() && !outside.path().join("f").exists());
    }

    #[test]
    fn neither_a_link_entry_nor_the_working_folder_leads_outside() {
        let root = tempfile::tempdir().unwrap();
        let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(0);
        header.set_mode(0o777);
        header.set_entry_type(tar::EntryType::Symlink);
        builder.append_link(&mut header, "link", root.path()).unwrap();
        let (folder, archive) =
            (root.path().join("copies"), add_files(builder, &[("link/f", "x")]));
        unpack_job_files(&folder, &archive, Path::new("../up")).unwrap();
        assert!(folder.join("link/f").is_file() && folder.join("up").is_dir());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_truncated_file_is_refused() {
        let (folder, archive) = (tempfile::tempdir().unwrap(), archive(&[("f", "text")]));
        assert!(unpack(folder.path(), &archive[..514], Metadata::Fresh).is_err());
        assert!(!folder.path().join("f").exists());
    }

    #[test]
    fn setuid_is_dropped_and_only_a_job_keeps_the_clients_times() {
        let folder = tempfile::tempdir().unwrap();
        unpack_job_files(folder.path(), &archive(&[("job", "")]), Path::new("/")).unwrap();
        PoolFiles::default().unpack(folder.path(), Vec::new(), &archive(&[("pool", "")])).unwrap();
        let [job, pool] = ["job", "pool"].map(|name| folder.path().join(name).metadata().unwrap());
        assert_eq!([job.mode() & 0o7777, pool.mode() & 0o7777], [0o750; 2]);
        assert!(job.mtime() == CLIENT_TIME && pool.mtime() > CLIENT_TIME);
    }

    #[test]
    fn an_archive_replaces_the_previous_one_of_its_name() {
        let (folder, mut pool) = (tempfile::tempdir().unwrap(), PoolFiles::default());
        let mut send = |name: &str, files| pool.unpack(folder.path(), name.into(), &archive(files));
        let inode = || folder.path().join("shared").metadata().unwrap().ino();
        send("code", &[("a/f.m", "1"), ("a/g.m", "1"), ("shared", "1")]).unwrap();
        let first_inode = inode();
        send("data", &[("shared", "1")]).unwrap();
        send("code", &[("a/f.m", "2")]).unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        assert_eq!(["a/f.m", "a/g.m", "shared"].map(read), ["2", "", "1"]);
        assert_eq!(inode(), first_inode);
    }
}
