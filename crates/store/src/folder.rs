//! Jobs in a `JobStorageLocation`, which any number of processes on any hosts may share. It holds no
//! database and no lock: each file has one writer, and appears whole.
//!
//! | In `JobN` | Written by | Holds |
//! |---|---|---|
//! | `changes/1`, `2`, ... | whichever client claims the number | what users did, one [`Change`] each |
//! | `events`, `output` | the job's runner, by appending | what became of the tasks, and their text |
//! | `runner.log`, `scratch/` | the runner | its own complaints, and its copies of attached files |
//! | `blobs/` | anyone | large values |
//! | `scheduler/1`, `2`, ... | each try at submitting it to a scheduler | scripts, and their logs |
//! | `runs/1`, `2`, ... | each allocation that has begun | its `events`, `output` and `scratch/` |
//! | `parts/1`, `2`, ... | whichever run claims that part of the tasks | nothing |
//!
//! A deleted job leaves its empty folder, so that its id is never given again.

mod job;
mod log;
mod output;
mod records;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub use job::{JobFolder, job_path};
pub use log::LogWriter;
use parhive_core::Result;
use parhive_core::model::{JobId, JobSpec};
pub use records::{
    Batch, Cancellation, Change, Closing, Creation, Dispatch, Event, Layout, Loss, Submission,
    TaskEvent, Tasks,
};

use crate::files;

/// In rising order, with those of deleted jobs.
pub fn job_ids(storage: &Path) -> Result<Vec<JobId>> {
    let entries = files::if_present(fs::read_dir(storage));
    let entries = entries.map_err(|cause| files::failure(storage, cause))?.into_iter().flatten();
    let id = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("Job")?.parse().ok();
    let mut ids: Vec<JobId> = entries.flatten().filter_map(id).collect();
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

/// Claims the first free id above `after`.
pub fn create_job(storage: &Path, after: JobId, owner: String, spec: JobSpec) -> Result<JobFolder> {
    let failed = |cause| files::failure(storage, cause);
    // Jobs hold environment variables. A group that shares a folder makes it beforehand.
    files::create_private_folder(storage).map_err(failed)?;
    let mut id = after.saturating_add(1);
    while let Err(cause) = fs::create_dir(job_path(storage, id)) {
        if cause.kind() != ErrorKind::AlreadyExists || id == JobId::MAX {
            return Err(failed(cause));
        }
        id += 1;
    }
    files::sync_parent(&job_path(storage, id)).map_err(failed)?;
    JobFolder::create(storage, id, Creation { owner, spec })
}
