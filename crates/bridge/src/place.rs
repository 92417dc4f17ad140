//! Where a worker finds its client's files, and what it is working for.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cxx::CxxString;
use parhive_core::Error;
use parhive_core::model::{Attempt, Frame, Launch, Manifest, TaskError, Variable};
use parhive_interp::role::Duty;
use parhive_pool::toolbox_answers;
use parhive_protocol::worker::{Enlistment, JobSetup, Surroundings};
use parhive_store::files::{as_bytes, as_path};
use parhive_worker::overlay::{self, Layer, View};
use parhive_worker::{
    Layout, THREAD_VARIABLES, follow_variables, job_variables, own_variables, set_variables,
};

use crate::{Outcome, ffi, guarded};

/// An error's message can hold any amount of data, and is kept in every listing of its task.
const LONGEST_MESSAGE: usize = 16 << 10;
/// Tells the workers of a task's local pool where the job's copies are.
const COPIES_VARIABLE: &str = "PARHIVE_JOB_FILES";

#[derive(Default)]
struct Pool {
    /// Holds the files that a client on another machine sends.
    copies: Vec<u8>,
    layout: Layout,
    /// The view, and the manifest and folder that it was made for.
    view: (Option<Arc<View>>, Vec<u8>, Vec<u8>),
    surroundings: Option<Surroundings>,
}

static JOB: OnceLock<(Arc<JobSetup>, Layout)> = OnceLock::new();
static POOL: Mutex<Option<Pool>> = Mutex::new(None);

fn pool() -> MutexGuard<'static, Option<Pool>> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Empty if the client has sent none.
fn read_manifest(copies: &[u8]) -> Vec<u8> {
    std::fs::read(as_path(copies).join(Manifest::FILE)).unwrap_or_default()
}

fn install(layer: Layer, manifest: &[u8], copies: &[u8], start: &[u8]) -> Option<Arc<View>> {
    let manifest = Manifest::from_bytes(manifest).filter(|it| !it.toolboxes.is_empty());
    let view = manifest.map(|it| View::new(it, as_path(copies), as_path(start)).into());
    overlay::install(layer, view)
}

impl Pool {
    fn lay_out(&mut self, launch: &Launch) {
        let manifest = read_manifest(&self.copies);
        if (&manifest, &launch.folder) != (&self.view.1, &self.view.2) {
            let view = install(Layer::Pool, &manifest, &self.copies, &launch.folder);
            self.view = (view, manifest, launch.folder.clone());
        }
        self.layout = Layout::for_octave(launch, as_path(&self.copies), self.view.0.clone());
    }

    /// For a worker that a task has started on its own machine.
    fn inherit_job_files() -> Self {
        let copies = std::env::var_os(COPIES_VARIABLE).filter(|_| JOB.get().is_none());
        if let Some(copies) = copies.map(as_bytes) {
            install(Layer::Job, &read_manifest(&copies), &copies, b"");
        }
        Self::default()
    }
}

pub fn check_files() -> Outcome<()> {
    Ok(overlay::check()?)
}

pub fn before_command(text: &CxxString) {
    overlay::commands::begin(text.as_bytes());
}

pub fn after_command() {
    overlay::commands::end();
}

fn take_job(setup: JobSetup) -> Arc<JobSetup> {
    let JobSetup { launch, copies, .. } = &setup;
    let view = install(Layer::Job, &read_manifest(copies), copies, &launch.folder);
    let layout = Layout::for_octave(launch, as_path(copies), view);
    set_variables(&[Variable { name: COPIES_VARIABLE.into(), value: copies.clone() }]);
    set_variables(&setup.launch.variables);
    if !setup.launch.folder.is_empty() {
        parhive_octave_api::note_attached(
            &setup.launch.attached,
            &setup.copies,
            &setup.launch.folder,
        );
    }
    JOB.get_or_init(|| (setup.into(), layout)).0.clone()
}

pub fn begin_job(setup: JobSetup, threads: u32) {
    parhive_interp::role::become_worker(Duty::Job(take_job(setup), Attempt::default()), threads);
}

pub fn begin_task(attempt: Attempt) {
    JOB.get().inspect(|(it, _)| set_variables(&job_variables(&it.launch, attempt, &it.seat.node)));
    parhive_interp::role::begin_task(attempt);
}

pub fn open_pool_of_job() -> Outcome<()> {
    guarded(|| Ok(parhive_octave_api::open_pool_of_job()?))
}

pub fn enlist(Enlistment { job, attempt, copies }: Enlistment, threads: u32) {
    parhive_interp::role::become_worker(Duty::Member(take_job(job), attempt), threads);
    begin_task(attempt);
    *pool() = Some(Pool { copies, ..Pool::default() });
}

pub fn follow(now: Surroundings) {
    let mut pool = pool();
    let pool = pool.get_or_insert_with(Pool::inherit_job_files);
    let (copies, folder) = match &now.launch {
        Some(launch) => {
            pool.lay_out(launch);
            // If this fails, the worker stays where it is.
            std::fs::create_dir_all(&pool.layout.folder).ok();
            (&pool.copies[..], &launch.folder)
        }
        None => (&b"/"[..], &now.folder),
    };
    parhive_octave_api::note_attached(&now.attached, copies, folder);
    let before = match pool.surroundings.take() {
        Some(before) => before.variables,
        // A worker on the client's machine began with its variables, or those of its task.
        None if now.launch.is_none() && JOB.get().is_none() => own_variables(),
        None if now.launch.is_none() => now.variables.clone(),
        // They have done their work, and would mislead `nproc`.
        None => THREAD_VARIABLES.map(|name| format!("{name}=1\0")).concat().into(),
    };
    follow_variables(&before, &now.variables, &now.revisions.variables);
    parhive_worker::folder::follow_revision(now.revisions.folder);
    pool.surroundings = Some(now);
}

fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [as_bytes(path.as_ref()), b":".into()].concat()).collect()
}

fn place_of(layout: &Layout) -> ffi::Place {
    let (folder, front, missing) =
        (as_bytes(&layout.folder), list(&layout.path), list(&layout.missing));
    ffi::Place { folder, front, back: list(&layout.last), missing, ..ffi::Place::default() }
}

pub fn job_place() -> ffi::Place {
    JOB.get().map(|(_, layout)| place_of(layout)).unwrap_or_default()
}

pub fn pool_place() -> ffi::Place {
    let Some(Pool { layout, surroundings: Some(it), .. }) = &*pool() else {
        return ffi::Place::default();
    };
    let mut place = match it.launch {
        Some(_) => place_of(layout),
        None => ffi::Place {
            folder: it.folder.clone(),
            front: it.front.clone(),
            ..ffi::Place::default()
        },
    };
    place.front.extend(list(toolbox_answers::folder().ok().filter(|_| it.answers_as_toolbox)));
    ffi::Place {
        path: it.path.clone(),
        packages: it.packages.clone(),
        shipments: it.shipments,
        ..place
    }
}

/// A batch job's own copies come before what its lead task sends.
fn translate(path: &[u8], by: fn(&Layout, &Path) -> PathBuf) -> Vec<u8> {
    let (pool, path) = (pool(), as_path(path));
    let remote = pool.as_ref().filter(|it| !it.copies.is_empty()).map(|it| &it.layout);
    let layouts = JOB.get().map(|(_, layout)| layout).into_iter().chain(remote);
    as_bytes(
        layouts.map(|layout| by(layout, path)).find(|it| it != path).as_deref().unwrap_or(path),
    )
}

pub fn relocate(path: &CxxString) -> Vec<u8> {
    translate(path.as_bytes(), Layout::relocate)
}

pub fn whereabouts(path: &CxxString) -> Vec<u8> {
    translate(path.as_bytes(), Layout::whereabouts)
}

pub fn original(path: &CxxString) -> Vec<u8> {
    translate(path.as_bytes(), Layout::original)
}

/// Its stack names the client's files, not their copies.
pub fn task_error(ffi::Raised { id, message, stack }: &ffi::Raised) -> TaskError {
    let frame = |ffi::Frame { file, name, line, column }: &ffi::Frame| Frame {
        file: translate(file, Layout::original),
        name: name.clone(),
        line: *line,
        column: *column,
    };
    let mut message = message.clone();
    if message.len() > LONGEST_MESSAGE {
        message.replace_range(message.floor_char_boundary(LONGEST_MESSAGE).., "...");
    }
    TaskError {
        stack: stack.iter().map(frame).collect(),
        ..Error { id: id.clone(), message }.into()
    }
}
