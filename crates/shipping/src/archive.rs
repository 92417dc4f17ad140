//! Writes the tar archive in which files travel, each under its full path.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parhive_core::model::{Manifest, ManifestEntry};
use parhive_core::{Error, Result};
use parhive_interp::host::Host;
use parhive_store::files::as_path;
use parhive_transport::{Payload, PayloadWriter};
use parhive_worker::overlay;

use crate::attachments::{list, unreadable};

struct Sink(PayloadWriter);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len())
    }
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Archive(tar::Builder<BufWriter<Sink>>);

impl Default for Archive {
    fn default() -> Self {
        Self(tar::Builder::new(BufWriter::with_capacity(1 << 20, Sink(Default::default()))))
    }
}

fn read(path: &Path) -> io::Result<(tar::Header, Vec<u8>)> {
    let source = overlay::source(path);
    let (info, mut header) = (source.metadata()?, tar::Header::new_gnu());
    header.set_metadata(&info);
    // The node must be able to remove its copy.
    header.set_mode(info.permissions().mode() & 0o777 | if info.is_dir() { 0o700 } else { 0o600 });
    Ok((header, if info.is_dir() { Vec::new() } else { std::fs::read(source)? }))
}

impl Archive {
    pub fn of(entries: &BTreeSet<PathBuf>, host: &dyn Host) -> Result<Self> {
        let mut archive = Self::default();
        for path in entries {
            if host.interrupted() {
                return Err(Error::interrupted());
            }
            unreadable(path, read(path).and_then(|it| archive.add(path, it)))?;
        }
        Ok(archive)
    }

    /// Adds the files that are marked as copied, except those already `sent`. The job may never
    /// need them, so an unreadable one is unmarked rather than an error.
    pub fn add_chosen<'a>(
        &mut self,
        entries: impl IntoIterator<Item = &'a mut ManifestEntry>,
        sent: &BTreeSet<PathBuf>,
        host: &dyn Host,
    ) -> Result<()> {
        for entry in entries.into_iter().filter(|it| it.is_copied) {
            if host.interrupted() {
                return Err(Error::interrupted());
            }
            let path = as_path(&entry.path);
            if !path.ancestors().any(|it| sent.contains(it)) {
                match read(path) {
                    Ok(file) => self.add(path, file).map_err(Payload::transfer_error)?,
                    Err(_) => entry.is_copied = false,
                }
            }
        }
        Ok(())
    }

    pub fn add_manifest(&mut self, manifest: &Manifest) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o600);
        self.add(Manifest::FILE.as_ref(), (header, manifest.to_bytes()))
            .map_err(Payload::transfer_error)
    }

    fn add(
        &mut self,
        path: &Path,
        (mut header, content): (tar::Header, Vec<u8>),
    ) -> io::Result<()> {
        // The entry gets the length that was read, even of a file that is growing.
        header.set_size(content.len() as u64);
        self.0.append_data(&mut header, path.strip_prefix("/").unwrap_or(path), &content[..])
    }

    pub fn finish(self) -> Result<Payload> {
        let finish = || self.0.into_inner()?.into_inner().map_err(io::Error::from)?.0.finish();
        finish().map_err(Payload::transfer_error)
    }
}

/// An archive of these files and folders, each under its full path.
pub fn archive<'a>(roots: impl IntoIterator<Item = &'a Path>, host: &dyn Host) -> Result<Payload> {
    Archive::of(&list(roots.into_iter())?, host)?.finish()
}
