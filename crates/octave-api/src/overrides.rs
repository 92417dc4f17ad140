//! Rust's part of the functions of Octave and its packages that parhive overrides. The overrides
//! themselves are listed in `api/overrides.cc`.

pub mod parcellfun;

use parhive_config::settings::Overrides;
use parhive_core::Result;
use parhive_interp::interpreter::octave;
use parhive_interp::value::{Value, option_pairs};

use crate::pools::session::Session;

/// Stores the switches in a setting of the interpreter, which workers and tasks follow.
fn apply(overrides: Overrides) -> Result<()> {
    let Overrides { answers_as_toolbox, replaces_parcellfun, solves_in_parallel } = overrides;
    let switches = [answers_as_toolbox, replaces_parcellfun, solves_in_parallel].map(f64::from);
    let setting = "__parhive_overrides__".into();
    octave()?.host.invoke_builtin(&setting, &[Value::Numbers(switches.into())], 0).map(drop)
}

pub fn apply_at_load() -> Result<()> {
    apply(Session::with(|session| Ok(session.overrides()))?)
}

/// `parhive.settings(name, value, ...)`
pub fn change_settings(arguments: &[Value]) -> Result<()> {
    let (before, after) = Session::with(|session| {
        let mut changed = session.settings()?.clone();
        option_pairs(arguments)?.iter().try_for_each(|(name, value)| changed.set(name, value))?;
        let after = changed.overrides;
        Ok((std::mem::replace(session.settings()?, changed).overrides, after))
    })?;
    // Otherwise a worker that changes another setting would lose its client's switches.
    if before == after { Ok(()) } else { apply(after) }
}
