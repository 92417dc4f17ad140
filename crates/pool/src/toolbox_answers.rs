//! The folder whose `license`, `ver` and `verLessThan` answer programs that look for the toolbox.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parhive_core::Result;
use parhive_interp::interpreter::octave;
use parhive_interp::value::Value;

static ARE_ON: AtomicBool = AtomicBool::new(false);

/// Elsewhere, `pkg install` would put it on the path for a moment, and warn.
pub fn folder() -> Result<PathBuf> {
    Ok(octave()?.package_folder.join("private/toolbox_answers"))
}

pub fn are_enabled() -> bool {
    ARE_ON.load(Relaxed)
}

pub fn set_enabled(on: bool) -> Result<()> {
    if ARE_ON.swap(on, Relaxed) != on {
        let action = Value::from(if on { "addpath" } else { "rmpath" });
        octave()?.host.invoke_builtin(&action, &[folder()?.as_path().into()], 0)?;
    }
    Ok(())
}
