//! The environment variables of workers.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use parhive_core::model::{Attempt, Launch, Variable};

/// The environment variables that every task gets.
pub fn job_variables(launch: &Launch, attempt: Attempt, node: &str) -> Vec<Variable> {
    let own = [
        ("PARHIVE_JOB_ID", attempt.job.to_string()),
        ("PARHIVE_TASK_ID", attempt.task.to_string()),
        ("PARHIVE_NODE", node.into()),
    ];
    let own = own.map(|(name, value)| Variable { name: name.into(), value: value.into() });
    launch.variables.iter().cloned().chain(own).collect()
}

/// For an Octave worker's own process.
pub fn set_variables(variables: &[Variable]) {
    for Variable { name, value } in variables {
        if let (Ok(name), Ok(value)) = (CString::new(&name[..]), CString::new(&value[..])) {
            // SAFETY: this is Octave's thread, between tasks, and no other reads the environment.
            unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
        }
    }
}

/// This process's variables, each as `NAME=value` and a zero byte.
pub fn own_variables() -> Vec<u8> {
    let mut all = Vec::new();
    // SAFETY: this is Octave's thread, and no other changes the environment. The list and each of
    // its entries end with a zero.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            all.extend_from_slice(CStr::from_ptr(*entry).to_bytes_with_nul());
            entry = entry.add(1);
        }
    }
    all
}

unsafe extern "C" {
    static environ: *const *const libc::c_char;
}

/// Applies only the differences between two such lists, so that what a worker has set for itself
/// stays.
pub fn follow_variables(before: &[u8], now: &[u8]) {
    fn parse(list: &[u8]) -> BTreeMap<&[u8], &[u8]> {
        // The node sets these for a worker's own libraries and commands.
        let own = [&b"OPENBLAS_NUM_THREADS"[..], b"MKL_NUM_THREADS", b"BLIS_NUM_THREADS"];
        let entries = list.split(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((name, &value[1..])).filter(|_| !own.contains(&name))
        });
        entries.collect()
    }
    let (before, now) = (parse(before), parse(now));
    for name in
        before.keys().filter(|name| !now.contains_key(*name)).flat_map(|it| CString::new(*it))
    {
        // SAFETY: as in `set_variables`.
        unsafe { libc::unsetenv(name.as_ptr()) };
    }
    let changed = now.into_iter().filter(|(name, value)| before.get(name) != Some(value));
    let changed = changed.map(|(name, value)| Variable { name: name.into(), value: value.into() });
    set_variables(&changed.collect::<Vec<_>>());
}
