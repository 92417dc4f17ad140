//! `mpiprofile`. On a client it controls the profiles of its workers, and on a pool's worker that
//! worker's own profiler.

use std::sync::atomic::Ordering::Relaxed;

use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::octave;
use parhive_interp::role::is_pool_worker;
use parhive_interp::value::{Value, choose, wrong_arguments};
use parhive_pool::profile::{self, IS_ON_FOR_WORKERS};
use parhive_spmd::Team;

use crate::pools::session::Session;

const ACTIONS: [&str; 8] = ["on", "off", "resume", "reset", "clear", "status", "info", "viewer"];

pub fn mpiprofile(arguments: &[Value]) -> Result<Option<Value>> {
    let Some((action, rest)) = arguments.split_first() else {
        return wrong_arguments("mpiprofile");
    };
    let action = choose(ErrorId::UnknownAction, &action.as_text("The action")?, &ACTIONS)?;
    if let [option, ..] = rest {
        fail!(
            ErrorId::UnknownOption,
            "mpiprofile takes no option such as {option}: it records only calls and their times. \
             Leave it out."
        );
    }
    match is_pool_worker() || Team::current().size > 1 {
        true => on_worker(action),
        false => on_client(action),
    }
}

fn on_client(action: &str) -> Result<Option<Value>> {
    if matches!(action, "on" | "reset" | "clear") {
        profile::clear();
    }
    if matches!(action, "on" | "resume" | "off" | "reset") {
        IS_ON_FOR_WORKERS.store(matches!(action, "on" | "resume"), Relaxed);
    }
    Ok(match action {
        "status" => {
            let status = if IS_ON_FOR_WORKERS.load(Relaxed) { "on" } else { "off" };
            Some(Value::Struct(vec![("ProfilerStatus".into(), status.into())]))
        }
        "info" | "viewer" => {
            let workers =
                Session::with(|session| Ok(session.current_pool().map_or(0, |it| it.size())))?;
            let each = profile::of_each_worker(workers).into_iter();
            let fields = ["FunctionTable", "Hierarchical"].map(String::from).into();
            Some(Value::Structs(
                fields,
                each.map(|tree| Value::Cell(tree.tables().into())).collect(),
            ))
        }
        _ => None,
    })
}

fn on_worker(action: &str) -> Result<Option<Value>> {
    let profile = |action: &str, outputs| -> Result<Value> {
        let returned = octave()?.host.invoke(&"profile".into(), &[action.into()], outputs)?;
        Ok(returned.map_err(|failure| failure.error)?.item(0))
    };
    // Octave clears a profile only while it is not recording.
    let steps: &[&str] = match action {
        "status" => return profile(action, 1).map(Some),
        "info" | "viewer" => return profile("info", 1).map(Some),
        "on" => &["off", "clear", "on"],
        "reset" | "clear" => &["off", "clear"],
        _ => &[action],
    };
    steps.iter().try_for_each(|step| profile(step, 0).map(drop)).map(|()| None)
}
