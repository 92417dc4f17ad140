//! The forms of the C library's `struct stat`. A 32-bit program has another if its times are 64-bit.

use std::ffi::{c_char, c_int};

pub type StatusCall<S> = unsafe extern "C" fn(*const c_char, *mut S) -> c_int;
type OnError = Option<extern "C" fn(*const c_char, c_int) -> c_int>;
type GlobCall = unsafe extern "C" fn(*const c_char, c_int, OnError, *mut libc::glob64_t) -> c_int;

/// One form of `struct stat`, with the C library's functions that use it. Times are in seconds.
pub trait Status: Sized {
    const STAT: StatusCall<Self>;
    const LSTAT: StatusCall<Self>;
    const GLOB: GlobCall;

    fn new(inode: u64, mode: u32, size: i64, modified: i64) -> Self;
    fn is_folder(&self) -> bool;
    /// Moves the modification time forward to `time`, if it is earlier.
    fn touch(&mut self, time: i64);
}

macro_rules! status {
    ($form:ty, $stat:path, $lstat:path, $glob:path) => {
        impl Status for $form {
            const STAT: StatusCall<Self> = $stat;
            const LSTAT: StatusCall<Self> = $lstat;
            const GLOB: GlobCall = $glob;

            fn new(inode: u64, mode: u32, size: i64, modified: i64) -> Self {
                // SAFETY: the structure holds only numbers.
                let mut it: Self = unsafe { std::mem::zeroed() };
                (it.st_ino, it.st_nlink, it.st_mode, it.st_size) = (inode, 1, mode, size);
                [it.st_atime, it.st_mtime, it.st_ctime] = [modified as _; 3];
                it
            }

            fn is_folder(&self) -> bool {
                self.st_mode & libc::S_IFMT == libc::S_IFDIR
            }

            fn touch(&mut self, time: i64) {
                self.st_mtime = self.st_mtime.max(time as _);
            }
        }
    };
}

status!(libc::stat64, libc::stat64, libc::lstat64, libc::glob64);

#[cfg(target_pointer_width = "32")]
pub use time64::Time64;

#[cfg(target_pointer_width = "32")]
mod time64 {
    use super::*;

    /// The `libc` crate has this form only where the whole build uses 64-bit times.
    #[repr(C)]
    pub struct Time64 {
        st_dev: u64,
        st_ino: u64,
        st_mode: u32,
        st_nlink: u32,
        st_uid: u32,
        st_gid: u32,
        st_rdev: u64,
        st_size: i64,
        st_blksize: i32,
        st_blocks: i64,
        st_atime: i64,
        st_atime_nsec: i64,
        st_mtime: i64,
        st_mtime_nsec: i64,
        st_ctime: i64,
        st_ctime_nsec: i64,
    }

    unsafe extern "C" {
        fn __stat64_time64(path: *const c_char, about: *mut Time64) -> c_int;
        fn __lstat64_time64(path: *const c_char, about: *mut Time64) -> c_int;
        fn __glob64_time64(
            pattern: *const c_char,
            flags: c_int,
            on_error: OnError,
            matches: *mut libc::glob64_t,
        ) -> c_int;
    }

    status!(Time64, __stat64_time64, __lstat64_time64, __glob64_time64);
}
