//! The shared libraries that the dynamic loader has put in this process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// Calls `visit` with each loaded library and its name, until it returns false.
pub(crate) fn each_library(mut visit: &mut dyn FnMut(&libc::dl_phdr_info, &[u8]) -> bool) {
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        let visit = visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info, &[u8]) -> bool>();
        // SAFETY: the loader passes a valid description with a name, if only an empty one, and the
        // pointer that it was given below.
        c_int::from(!unsafe { (*visit)(&*info, CStr::from_ptr((*info).dlpi_name).to_bytes()) })
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

/// The path by which each library was loaded.
pub fn loaded_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    each_library(&mut |_, file| {
        files.push(OsStr::from_bytes(file).into());
        true
    });
    files
}

/// How many times a library has been loaded or unloaded. It is cheap to read.
pub fn change_count() -> u64 {
    let mut changes = 0;
    each_library(&mut |first, _| {
        changes = first.dlpi_adds + first.dlpi_subs;
        false
    });
    changes
}

/// The address of a function or variable that any loaded library exports.
pub fn find_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name ends with a zero, and the call only looks it up.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// The files that this process had mapped at one moment.
pub struct MappedFiles(Vec<u8>);

impl MappedFiles {
    pub fn read() -> Self {
        // `procfs` rejects the whole list if one path in it is not UTF-8.
        Self(std::fs::read("/proc/self/maps").unwrap_or_default())
    }

    /// False for a file that has been replaced since it was mapped: the kernel appends a mark to the
    /// old one's name.
    pub fn contains(&self, file: &Path) -> bool {
        let mut lines = self.0.split(|&byte| byte == b'\n');
        file.canonicalize()
            .is_ok_and(|name| lines.any(|line| line.ends_with(name.as_os_str().as_bytes())))
    }
}
