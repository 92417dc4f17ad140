//! The C library's file functions, as Octave gets them on a worker that has an overlay.
//!
//! Each has the contract of the function that it replaces, and ends by calling that one.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_uint, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libc::{DIR, FILE, dirent64, stat64};
use parhive_core::model::Entry;
use parhive_store::files::{as_bytes, as_path};
use parhive_transport::word_size::IS_32_BIT;

use super::imports::{self, Library};
use super::status::{Status, StatusCall};
use super::{
    Found, absolute, before_command, before_writing, fail, find, find_compiled, linked_place,
    listing, state, views, write_through,
};

/// Every library gets these, since image, sound and HDF5 files are opened outside Octave's own.
fn opener(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"fopen" | b"fopen64" => fopen as _,
        b"open" | b"open64" => open as _,
        _ => return None,
    })
}

fn for_interpreter(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"fork" => fork as _,
        b"system" => system as _,
        _ => return opener(name),
    })
}

fn for_octave(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        // These take narrower types in a 32-bit program. Octave is built for large files.
        b"stat" | b"lstat" | b"__xstat" | b"__lxstat" | b"readdir" | b"glob" if IS_32_BIT => {
            return None;
        }
        b"stat" | b"stat64" => stat::<stat64> as _,
        b"lstat" | b"lstat64" => lstat::<stat64> as _,
        #[cfg(target_pointer_width = "32")]
        b"__stat64_time64" => stat::<super::status::Time64> as _,
        #[cfg(target_pointer_width = "32")]
        b"__lstat64_time64" => lstat::<super::status::Time64> as _,
        b"__xstat" | b"__xstat64" => versioned_stat as _,
        b"__lxstat" | b"__lxstat64" => versioned_lstat as _,
        b"access" => access as _,
        b"canonicalize_file_name" => canonicalize as _,
        b"opendir" => opendir as _,
        b"readdir" | b"readdir64" => readdir as _,
        b"closedir" => closedir as _,
        b"glob" | b"glob64" => glob::<stat64> as _,
        #[cfg(target_pointer_width = "32")]
        b"__glob64_time64" => glob::<super::status::Time64> as _,
        b"chdir" => chdir as _,
        b"mkdir" => mkdir as _,
        b"unlink" => unlink as _,
        b"rename" => rename as _,
        b"dlopen" => dlopen as _,
        _ => return for_interpreter(name),
    })
}

fn redirect_in(library: &Library) -> bool {
    let is_octave = library.name().starts_with(b"liboctave.");
    // The functions here need the real ones.
    let is_exempt = [&b"__parhive__"[..], b"libc.so", b"ld-", b"libasan"]
        .iter()
        .any(|start| library.name().starts_with(start));
    let is_interpreter = library.name().starts_with(b"liboctinterp.");
    let replacement = match () {
        () if is_octave => for_octave,
        () if is_interpreter => for_interpreter,
        () => opener,
    };
    // SAFETY: only Octave's thread unloads libraries, and the signatures are those of the C library.
    !is_exempt && unsafe { library.redirect(is_octave, replacement) } > 0 && is_octave
}

/// Whether Octave's calls arrive here.
pub fn redirect() -> bool {
    static IS_DONE: OnceLock<bool> = OnceLock::new();
    *IS_DONE.get_or_init(|| imports::loaded().iter().filter(|it| redirect_in(it)).count() > 0)
}

/// A caller's path. It is valid until the call returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Given(*const c_char);

impl Given {
    fn path(&self) -> &Path {
        // SAFETY: the C library's functions take a string that ends with a zero.
        as_path(if self.0.is_null() { b"" } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() })
    }

    fn find(self) -> Found {
        if self.path().as_os_str().is_empty() { Found::AsGiven } else { find(self.path()) }
    }

    /// For a call that only asks about the file. Octave does so before it creates one.
    fn look_up(self) -> Found {
        match self.find() {
            Found::Unknown(_) => {
                let path = absolute(self.path());
                state().unknown.insert(path);
                Found::AsGiven
            }
            // Octave looks at each entry of its current folder. An unlisted one must not seem empty.
            Found::Listed(entry, error) if entry.is_folder() && !entry.is_unlisted => {
                let path = absolute(self.path());
                state().promised.insert(path);
                Found::Listed(entry, error)
            }
            Found::At(copy) if !self.path().exists() && copy.is_dir() => {
                let path = absolute(self.path());
                state().promised.insert(path);
                Found::At(copy)
            }
            found => found,
        }
    }

    /// Calls `real` with the path to use, or fails the task and gives `refusal`.
    fn read<T>(self, found: Found, refusal: T, real: impl FnOnce(*const c_char) -> T) -> T {
        match found {
            Found::AsGiven => real(self.0),
            Found::At(other) => real(CString::new(as_bytes(other)).unwrap_or_default().as_ptr()),
            Found::Listed(_, error) | Found::Unknown(error) => {
                fail(error);
                // SAFETY: each thread has its own.
                unsafe { *libc::__errno_location() = libc::ENOENT };
                refusal
            }
        }
    }

    /// `real` gives `refusal` when it fails.
    fn write<T: PartialEq + Copy>(self, refusal: T, real: impl FnOnce(*const c_char) -> T) -> T {
        write_through(self.path(), |found| {
            let result = self.read(found, refusal, real);
            (result, result != refusal)
        })
    }

    /// A file that the node lacks begins with what tasks have seen in it so far.
    fn append<T: PartialEq + Copy>(
        self,
        source: &Path,
        refusal: T,
        real: impl FnOnce(*const c_char) -> T,
    ) -> T {
        self.write(refusal, |place| {
            let target = Given(place);
            if source != target.path() && !target.path().exists() {
                copy_unless_present(source, target.path()).ok();
            }
            real(place)
        })
    }

    fn open<T: PartialEq + Copy>(
        self,
        intent: Intent,
        refusal: T,
        real: impl FnOnce(*const c_char) -> T,
    ) -> T {
        let found = match (intent, self.find()) {
            (Intent::Append, Found::At(source)) => return self.append(&source, refusal, real),
            (Intent::Append, Found::AsGiven) => return self.append(self.path(), refusal, real),
            (Intent::Write | Intent::Append, _) => return self.write(refusal, real),
            (_, Found::Listed(entry, _)) if entry.is_folder() => Found::AsGiven,
            (Intent::Update, Found::At(source)) => {
                before_writing(self.path());
                // An update begins with the client's content. If this fails, so does the open.
                if !self.path().exists() {
                    std::fs::copy(source, self.path()).ok();
                }
                Found::AsGiven
            }
            (_, found) => found,
        };
        self.read(found, refusal, real)
    }
}

/// Another worker may be adding to `target` by now, so it appears whole or not at all.
fn copy_unless_present(source: &Path, target: &Path) -> std::io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(absolute(target).parent().unwrap_or(target))?;
    std::fs::copy(source, &draft)?;
    Ok(draft.persist_noclobber(target).map(drop)?)
}

enum Intent {
    Read,
    Update,
    Append,
    Write,
}

extern "C" fn fopen(path: Given, mode: Given) -> *mut FILE {
    let intent = match mode.path().as_os_str().as_bytes() {
        [b'r', rest @ ..] if rest.contains(&b'+') => Intent::Update,
        [b'r', ..] => Intent::Read,
        [b'a', ..] => Intent::Append,
        _ => Intent::Write,
    };
    // SAFETY: the caller's arguments, or another valid path.
    path.open(intent, std::ptr::null_mut(), |path| unsafe { libc::fopen64(path, mode.0) })
}

/// On Linux, the optional argument is passed as a fixed one is.
extern "C" fn open(path: Given, flags: c_int, mode: c_uint) -> c_int {
    let intent = match flags & libc::O_ACCMODE {
        libc::O_RDONLY => Intent::Read,
        _ if flags & (libc::O_TRUNC | libc::O_CREAT) == 0 => Intent::Update,
        _ if flags & (libc::O_TRUNC | libc::O_EXCL) == 0 => Intent::Append,
        _ => Intent::Write,
    };
    // SAFETY: as in `fopen`.
    path.open(intent, -1, |path| unsafe { libc::open64(path, flags, mode) })
}

fn status_of<S: Status>(entry: &Entry) -> S {
    // Octave tells files apart by their inodes.
    let inode = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entry.path);
    S::new(inode, entry.mode, entry.size as _, (entry.modified / 1_000_000_000) as _)
}

fn status<S: Status>(path: Given, about: *mut S, real: StatusCall<S>) -> c_int {
    let mut own = status_of(&Entry::default());
    match path.look_up() {
        Found::Listed(entry, _) => own = status_of(&entry),
        // SAFETY: as in `fopen`.
        found => match path.read(found, -1, |path| unsafe { real(path, &mut own) }) {
            0 => {}
            failed => return failed,
        },
    }
    if own.is_folder() {
        for view in views().filter(|it| it.is_refreshed(&absolute(path.path()))) {
            own.touch((view.began / 1_000_000_000) as _);
        }
    }
    // SAFETY: the caller has room for it.
    unsafe { about.write(own) };
    0
}

extern "C" fn stat<S: Status>(path: Given, about: *mut S) -> c_int {
    status(path, about, S::STAT)
}

extern "C" fn lstat<S: Status>(path: Given, about: *mut S) -> c_int {
    status(path, about, S::LSTAT)
}

/// What code built for glibc before 2.33 calls.
extern "C" fn versioned_stat(_: c_int, path: Given, about: *mut stat64) -> c_int {
    stat(path, about)
}

extern "C" fn versioned_lstat(_: c_int, path: Given, about: *mut stat64) -> c_int {
    lstat(path, about)
}

extern "C" fn access(path: Given, mode: c_int) -> c_int {
    match path.look_up() {
        Found::Listed(..) => 0,
        // SAFETY: as in `fopen`.
        found => path.read(found, -1, |path| unsafe { libc::access(path, mode) }),
    }
}

extern "C" fn canonicalize(path: Given) -> *mut c_char {
    // SAFETY: as in `fopen`. The caller frees either result.
    unsafe {
        if matches!(path.find(), Found::At(_) | Found::Listed(..)) {
            let full = CString::new(as_bytes(absolute(path.path()))).unwrap_or_default();
            return libc::strdup(full.as_ptr());
        }
        libc::realpath(path.0, std::ptr::null_mut())
    }
}

/// The names that are still to be read from a folder, and room for the latest.
struct Listing(Vec<OsString>, Box<dirent64>);

/// By the address of each one's `DIR`.
fn listings() -> MutexGuard<'static, BTreeMap<usize, Listing>> {
    static OPEN: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn seems_listed(entry: &Entry) -> bool {
    entry.is_folder() && (!entry.is_unlisted || entry.name().starts_with(b"."))
}

extern "C" fn opendir(path: Given) -> *mut DIR {
    let names = match (listing(path.path()), path.find()) {
        (Some(names), _) => names,
        (None, Found::Listed(entry, _)) if seems_listed(&entry) => [].into(),
        // SAFETY: as in `fopen`.
        (None, found) => return path.read(found, 0 as _, |path| unsafe { libc::opendir(path) }),
    };
    // SAFETY: the path is valid, and an entry holds only numbers. The handle is never read from.
    let (handle, entry) = unsafe { (libc::opendir(c"/".as_ptr()), Box::new(std::mem::zeroed())) };
    let names = names.into_iter().chain([".", ".."].map(OsString::from)).collect();
    listings().insert(handle as usize, Listing(names, entry));
    handle
}

unsafe extern "C" fn readdir(handle: *mut DIR) -> *mut dirent64 {
    let mut listings = listings();
    let Some(Listing(names, entry)) = listings.get_mut(&(handle as usize)) else {
        drop(listings);
        // SAFETY: the caller's argument.
        return unsafe { libc::readdir64(handle) };
    };
    let Some(name) = names.pop() else { return std::ptr::null_mut() };
    (entry.d_ino, entry.d_name) = (1, [0; 256]);
    let letters = entry.d_name[..255].iter_mut().zip(name.as_bytes());
    letters.for_each(|(letter, &byte)| *letter = byte as c_char);
    &raw mut **entry
}

unsafe extern "C" fn closedir(handle: *mut DIR) -> c_int {
    listings().remove(&(handle as usize));
    // SAFETY: the caller's argument.
    unsafe { libc::closedir(handle) }
}

/// glibc's `glob_t`, whose functions the `libc` crate keeps private.
#[repr(C)]
struct Matches {
    results: [usize; 3],
    flags: c_int,
    functions: [*const (); 5],
}

unsafe extern "C" fn glob<S: Status>(
    pattern: *const c_char,
    flags: c_int,
    on_error: Option<extern "C" fn(*const c_char, c_int) -> c_int>,
    matches: *mut Matches,
) -> c_int {
    // SAFETY: the caller's arguments, with functions of the signatures that `glob_t` names.
    unsafe {
        (*matches).functions =
            [closedir as _, readdir as _, opendir as _, lstat::<S> as _, stat::<S> as _];
        S::GLOB(pattern, flags | libc::GLOB_ALTDIRFUNC, on_error, matches.cast())
    }
}

extern "C" fn chdir(path: Given) -> c_int {
    let folder = absolute(path.path());
    let found = path.find();
    if !matches!(&found, Found::Listed(entry, _) if !seems_listed(entry)) {
        views().for_each(|view| view.create_listed_folder(&folder));
    }
    // SAFETY: as in `fopen`.
    path.read(path.find(), -1, |path| unsafe { libc::chdir(path) })
}

extern "C" fn mkdir(path: Given, mode: libc::mode_t) -> c_int {
    // SAFETY: as in `fopen`.
    path.write(-1, |path| unsafe { libc::mkdir(path, mode) })
}

extern "C" fn unlink(path: Given) -> c_int {
    before_writing(path.path());
    linked_place(path.path()).map(std::fs::remove_file);
    // SAFETY: the caller's argument.
    unsafe { libc::unlink(path.0) }
}

extern "C" fn rename(from: Given, to: Given) -> c_int {
    before_writing(from.path());
    let place = linked_place(from.path());
    let source = place.clone().map_or(Found::AsGiven, Found::At);
    // SAFETY: as in `fopen`.
    let status = from.read(source, -1, |from| to.write(-1, |to| unsafe { libc::rename(from, to) }));
    if status == 0 && place.is_some() {
        std::fs::remove_file(from.path()).ok();
    }
    status
}

extern "C" fn fork() -> libc::pid_t {
    before_command();
    // SAFETY: the child only returns to the caller.
    unsafe { libc::fork() }
}

extern "C" fn system(command: Given) -> c_int {
    before_command();
    // SAFETY: the caller's argument.
    unsafe { libc::system(command.0) }
}

extern "C" fn dlopen(path: Given, flags: c_int) -> *mut c_void {
    let found = find_compiled(path.path());
    let before = imports::loaded();
    // SAFETY: as in `fopen`. The loader's message is valid until its next call.
    let handle = path.read(found, std::ptr::null_mut(), |file| unsafe {
        let handle = libc::dlopen(file, flags);
        if !handle.is_null() {
            return handle;
        }
        let complaint = as_bytes(Given(libc::dlerror()).path());
        views().filter_map(|view| view.missing_library(&complaint)).for_each(fail);
        // Reading the message has cleared it, and Octave wants it too.
        libc::dlopen(file, flags)
    });
    let is_new = |library: &&Library| before.iter().all(|it| it.file != library.file);
    imports::loaded().iter().filter(is_new).for_each(|it| _ = redirect_in(it));
    handle
}
