//! Notices that a MEX or oct-file which this process has loaded has been rebuilt.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use parhive_store::EditWatch;
use parhive_store::files::{as_bytes, as_path};

struct Libraries {
    /// How many the dynamic linker had loaded and unloaded, at the last look.
    changes: u64,
    /// `None` for one that is known to have been replaced.
    watched: BTreeMap<PathBuf, Option<EditWatch>>,
}

fn libraries() -> MutexGuard<'static, Libraries> {
    static ALL: Mutex<Libraries> = Mutex::new(Libraries { changes: 0, watched: BTreeMap::new() });
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `visit` with each loaded library until it returns false.
fn each_library(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn call(it: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        let visit = visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>();
        // SAFETY: the linker passes a valid description, and the pointer that it was given below.
        c_int::from(!unsafe { (*visit)(&*it) })
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

/// By the names that they were loaded by.
pub fn loaded() -> Vec<PathBuf> {
    let mut all = Vec::new();
    each_library(&mut |library| {
        // SAFETY: the linker gives each library a name, if only an empty one.
        let file = as_path(unsafe { CStr::from_ptr(library.dlpi_name) }.to_bytes());
        if file.extension().is_some_and(|it| it == "mex" || it == "oct") {
            all.push(file.into());
        }
        true
    });
    all
}

/// The kernel marks the name of a mapped file that has been replaced.
fn is_mapped(file: &Path, maps: &[u8]) -> bool {
    let name = file.canonicalize().map(as_bytes);
    name.is_ok_and(|name| maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(&name)))
}

/// After work that may have loaded some. Octave's own and parhive's are left alone.
pub fn watch(octaves_own: &Path) {
    let (mut libraries, mut changes) = (libraries(), 0);
    each_library(&mut |first| {
        changes = first.dlpi_adds + first.dlpi_subs;
        false
    });
    if std::mem::replace(&mut libraries.changes, changes) == changes {
        return;
    }
    let mut users = loaded();
    users.retain(|file| !file.starts_with(octaves_own) && !file.ends_with("__parhive__.oct"));
    libraries.watched.retain(|file, _| users.contains(file));
    users.retain(|file| !libraries.watched.contains_key(file));
    if users.is_empty() {
        return;
    }
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    for file in users {
        let mut edits = EditWatch::default();
        edits.watch(&file);
        let edits = is_mapped(&file, &maps).then_some(edits);
        libraries.watched.insert(file, edits);
    }
}

pub fn mark_rebuilt(is_rebuilt: impl Fn(&Path) -> bool) {
    let mut libraries = libraries();
    let rebuilt = libraries.watched.iter_mut().filter(|(file, _)| is_rebuilt(file));
    rebuilt.for_each(|(_, edits)| *edits = None);
}

/// The caller is to unload them.
pub fn take_rebuilt() -> Vec<PathBuf> {
    let is_rebuilt = |_: &PathBuf, edits: &mut Option<EditWatch>| {
        edits.as_mut().is_none_or(|it| it.take_edited())
    };
    libraries().watched.extract_if(.., is_rebuilt).map(|(file, _)| file).collect()
}
