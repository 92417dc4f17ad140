//! A job manager's store: one SQLite file with one owner, and a folder of blobs for each job.
//!
//! A commit survives the manager's death at once, and a power cut after [`WalSync::sync`]. So the
//! manager can start tasks while another thread waits for the disk.

mod jobs;
mod service;
mod space;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parhive_core::model::JobId;
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_store::{Blobs, files};
use prost::Message;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Params, Row};
pub use service::StoredToken;

const FORMAT_VERSION: u32 = 1;
const SCHEMA: &str = include_str!("journal/schema.sql");

pub struct Journal {
    database: Connection,
    folder: PathBuf,
}

pub struct WalSync(File);

impl WalSync {
    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}

pub fn is_disk_failure(error: &Error) -> bool {
    error.is(ErrorId::StoreDiskFull) || error.is(ErrorId::StoreFailed)
}

fn decode<M: Message + Default>(row: &Row, column: usize) -> rusqlite::Result<M> {
    M::decode(row.get_ref(column)?.as_blob_or_null()?.unwrap_or_default()).map_err(|cause| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Blob, cause.into())
    })
}

fn damaged(folder: &Path, cause: impl std::fmt::Display) -> Error {
    let message = format!(
        "the journal in {} is damaged ({cause}). Restore that folder from a backup.",
        folder.display()
    );
    Error::new(ErrorId::StoreDamaged, message)
}

fn failure(folder: &Path, cause: rusqlite::Error) -> Error {
    let is_full = parhive_sys::disk::is_full(folder);
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => files::disk_full(folder),
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) if is_full => {
            files::disk_full(folder)
        }
        Some(ErrorCode::SystemIoFailure) if let Some(limit) = reached_size_limit(folder) => {
            Error::new(ErrorId::StoreFailed, files::too_large(folder, limit).message)
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(folder, cause),
        // SQLite has read the row, but it cannot be decoded.
        None => damaged(folder, cause),
        _ => Error::new(
            ErrorId::StoreFailed,
            format!(
                "the journal in {} cannot be used: {cause}. Check its disk, or restore the folder \
                 from a backup.",
                folder.display()
            ),
        ),
    }
}

/// The file-size limit, if the journal has reached it. SQLite reports that as any other I/O error.
fn reached_size_limit(folder: &Path) -> Option<u64> {
    let size = |name| folder.join(name).metadata().map_or(0, |it| it.len());
    parhive_sys::limits::file_size()
        .filter(|&limit| size("journal.db").max(size("journal.db-wal")) >= limit)
}

impl Journal {
    /// The caller holds the folder's [`parhive_store::ServiceLock`].
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("journal.db");
        // With a new journal, the stored blobs would be swept away as belonging to no job.
        if folder.join("blobs").exists() && path.metadata().map_or(0, |it| it.len()) == 0 {
            return Err(damaged(folder, "journal.db is empty or missing"));
        }
        // It holds the certificate's key, and SQLite gives its other files this one's mode.
        if !path.exists() {
            files::replace(&path, b"").map_err(|cause| files::failure(folder, cause))?;
        }
        let database = Connection::open(path).map_err(|cause| failure(folder, cause))?;
        database.set_prepared_statement_cache_capacity(64);
        let journal = Self { database, folder: folder.into() };
        // Exclusive locking comes first, so that WAL needs no shared memory, which NFS lacks.
        journal.run("PRAGMA locking_mode = EXCLUSIVE")?;
        let version = journal.one("PRAGMA user_version", [], |row| row.get(0))?.unwrap_or(0u32);
        if version > FORMAT_VERSION {
            fail!(
                ErrorId::StoreVersion,
                "the journal in {} has format {version}, and this parhive reads format \
                 {FORMAT_VERSION}. Upgrade parhive.",
                folder.display()
            );
        }
        // So that a manager can start on a full disk.
        journal.give_up_reserve();
        if version == 0 {
            journal.run("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        journal.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        journal.run("PRAGMA journal_size_limit = 8388608")?;
        if version == 0 {
            journal
                .run(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"))?;
        }
        Ok(journal)
    }

    fn checked<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failure(&self.folder, cause))
    }

    /// Like `checked`, but reports damage as a disk failure, since both must roll the transaction
    /// back.
    fn written<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        self.checked(outcome).map_err(|error| match error.is(ErrorId::StoreDamaged) {
            true => Error::new(ErrorId::StoreFailed, error.message),
            false => error,
        })
    }

    fn run(&self, statements: &str) -> Result<()> {
        self.checked(self.database.execute_batch(statements))
    }

    /// Joins the open transaction, or begins one.
    fn write(&self, statement: &str, values: impl Params) -> Result<usize> {
        let execute = |text| self.database.prepare_cached(text);
        if self.database.is_autocommit() {
            self.checked(execute("BEGIN").and_then(|mut begin| begin.execute([])))?;
        }
        self.written(execute(statement).and_then(|mut statement| statement.execute(values)))
    }

    /// Visits rows until `visit` returns false.
    fn each(
        &self,
        query: &str,
        values: impl Params,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let walk = || {
            let mut statement = self.database.prepare_cached(query)?;
            let mut rows = statement.query(values)?;
            while rows.next()?.map_or(Ok(false), &mut visit)? {}
            Ok(())
        };
        self.checked(walk())
    }

    fn all<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each(query, values, |row| read(row).map(|item| found.push(item)).map(|()| true))?;
        Ok(found)
    }

    fn one<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(query, values, read)?.pop())
    }

    /// Whether there was anything to commit.
    pub fn commit(&self) -> Result<bool> {
        if self.database.is_autocommit() {
            return Ok(false);
        }
        let commit = self.database.prepare_cached("COMMIT");
        self.written(commit.and_then(|mut commit| commit.execute([]))).map(|_| true)
    }

    /// Goes back to the last commit after a failure, and frees what disk space it can.
    pub fn roll_back(&self) {
        // SQLite may have done this itself.
        self.run("ROLLBACK").ok();
        self.give_up_reserve();
        self.shrink();
    }

    pub fn wal_sync(&self) -> Result<WalSync> {
        let open = || {
            let path = self.folder.join("journal.db-wal");
            files::sync_parent(&path)?;
            File::open(path)
        };
        open().map(WalSync).map_err(|cause| files::failure(&self.folder, cause))
    }

    pub fn blobs(&self, job: JobId) -> Blobs {
        Blobs { job, folder: self.folder.join("blobs").join(job.to_string()) }
    }

    /// Removes what a crash can leave: the blobs of deleted jobs, and unfinished uploads.
    pub fn sweep_blobs(&self, exists: impl Fn(JobId) -> bool) -> io::Result<()> {
        files::create_private_folder(&self.folder.join("blobs"))?;
        for folder in fs::read_dir(self.folder.join("blobs"))? {
            let folder = folder?;
            match folder.file_name().to_string_lossy().parse() {
                Ok(job) if !exists(job) => files::remove_folder(&folder.path())?,
                Ok(_) => {
                    let all = fs::read_dir(folder.path())?.flatten();
                    let mut drafts =
                        all.filter(|it| it.file_name().to_string_lossy().starts_with('.'));
                    drafts.try_for_each(|draft| fs::remove_file(draft.path()))?;
                }
                Err(_) => {}
            }
        }
        Ok(())
    }
}
