//! The environment variables of a job's tasks.

use std::ffi::CString;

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
