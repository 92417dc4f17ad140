//! A worker that serves a job.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use cxx::CxxString;
use parhive_client::api::{self, Duty};
use parhive_core::Error;
use parhive_core::model::{Attempt, Frame, TaskError};
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::message::worker::JobSetup;
use parhive_worker::{Layout, job_variables, set_variables};

use crate::ffi;

/// An error's message can hold any amount of data, and is kept in every listing of its task.
const LONGEST_MESSAGE: usize = 16 << 10;

static JOB: OnceLock<(Arc<JobSetup>, Layout)> = OnceLock::new();

pub fn begin_job(setup: JobSetup, threads: u32) {
    let layout = Layout::for_octave(&setup.launch, as_path(&setup.copies));
    let (setup, _) = JOB.get_or_init(|| (setup.into(), layout));
    set_variables(&setup.launch.variables);
    api::become_worker(Duty::Job(setup.clone(), Attempt::default()), threads);
}

pub fn begin_task(attempt: Attempt) {
    JOB.get().inspect(|(it, _)| set_variables(&job_variables(&it.launch, attempt, &it.seat.node)));
    api::begin_task(attempt);
}

pub fn job_place() -> ffi::JobPlace {
    fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
        paths.into_iter().flat_map(|path| [as_bytes(path.as_ref()), b":".into()].concat()).collect()
    }
    let nowhere = Layout::default();
    let layout = JOB.get().map_or(&nowhere, |(_, layout)| layout);
    ffi::JobPlace {
        folder: as_bytes(&layout.folder),
        path: list(&layout.path),
        missing_paths: list(&layout.missing),
    }
}

fn translate(path: &[u8], by: fn(&Layout, &Path) -> std::path::PathBuf) -> Vec<u8> {
    JOB.get().map_or_else(|| path.into(), |(_, layout)| as_bytes(by(layout, as_path(path))))
}

pub fn relocate(path: &CxxString) -> Vec<u8> {
    translate(path.as_bytes(), Layout::relocate)
}

pub fn whereabouts(path: &CxxString) -> Vec<u8> {
    translate(path.as_bytes(), Layout::whereabouts)
}

/// Its stack names the client's files, not their copies.
pub fn task_error(id: &CxxString, message: &CxxString, stack: &[ffi::Frame]) -> TaskError {
    let frame = |ffi::Frame { file, name, line, column }: &ffi::Frame| Frame {
        file: translate(file, Layout::original),
        name: name.clone(),
        line: *line,
        column: *column,
    };
    let mut message = message.to_string_lossy().into_owned();
    if message.len() > LONGEST_MESSAGE {
        message.replace_range(message.floor_char_boundary(LONGEST_MESSAGE).., "...");
    }
    TaskError {
        error: Error { id: id.to_string_lossy().into(), message },
        stack: stack.iter().map(frame).collect(),
    }
}
