//! The public functions and classes. Each `.m` file of the package passes its arguments to [`call`].

mod batch;
mod cluster;
mod control;
mod create;
mod find;
mod home;
mod job;
mod job_manager;
mod matlabpool;
mod object;
mod pool;
mod results;
mod submit;
mod task;
mod user_data;
mod value;
mod worker;

use parhive_core::{Result, fail};
use parhive_wire::message::cluster::Request;

pub use cluster::LocalCluster;
pub use object::{Class, Object, Record, class_named};
pub use value::{Encoded, Value, choose};
pub use worker::{Duty, become_worker, begin_task, is_worker};

use crate::interpreter::{Pick, Source, octave};
use crate::machine;
use crate::session::Session;

/// The options whose value can be anything, and is kept whole.
const TAKE_ANY_VALUE: [&str; 2] = ["JobData", "UserData"];

pub fn call(function: &str, mut arguments: Vec<Value>) -> Result<Option<Value>> {
    // Options come last, in pairs. Elsewhere such a word is a value, as in `'Tag', 'userdata'`.
    for argument in (1..arguments.len()).rev().step_by(2) {
        if arguments[argument - 1]
            .text()
            .is_some_and(|it| choose("option", &it, &TAKE_ANY_VALUE).is_ok())
        {
            let encoded = octave()?.host.encode(Source::Value(Pick { argument, item: None }))?;
            arguments[argument] = Value::Encoded(encoded.into());
        }
    }
    match give_value(function, &arguments) {
        Some(value) => value.map(Some),
        None => match act(function, &arguments) {
            Some(outcome) => outcome.map(|()| None),
            None => call_other(function, &arguments),
        },
    }
}

fn give_value(function: &str, arguments: &[Value]) -> Option<Result<Value>> {
    Some(match (function, arguments) {
        ("parcluster", []) => Ok(LocalCluster::unnamed().into()),
        ("parcluster", [profile]) => home::parcluster(profile),
        ("findResource", _) => job_manager::find_resource(arguments),
        ("parpool", _) => Session::with(|session| pool::parpool(session, arguments)),
        ("gcp", _) => Session::with(|session| pool::gcp(session, arguments)),
        ("createJob", _) => create::create_job(arguments),
        ("createTask", _) => create::create_task(arguments),
        ("recreate", _) => create::recreate(arguments),
        ("batch", _) => batch::batch(arguments),
        ("dfeval", _) => batch::dfeval(arguments),
        ("dfevalasync", _) => batch::dfevalasync(arguments),
        ("wait", _) => control::wait(arguments),
        ("findJob", [by_state, rest @ ..]) => find::find_job(by_state, rest),
        ("findTask", [by_state, rest @ ..]) => find::find_task(by_state, rest),
        ("fetchOutputs", [job]) => results::fetch_outputs(job),
        ("getAllOutputArguments", [job]) => results::all_outputs(job),
        ("workspace", [job]) => results::workspace(job),
        ("diary", [job]) => results::diary(job),
        ("getDebugLog", [.., job]) if arguments.len() <= 2 => results::debug_log(job),
        ("getCurrentTask", []) => worker::current_task(),
        ("getCurrentJob", []) => worker::current_job(),
        ("getCurrentCluster", []) => worker::current_cluster(),
        ("getCurrentWorker", []) => Ok(worker::current_worker()),
        ("getAttachedFilesFolder", [] | [_]) => worker::attached_folder(arguments.first()),
        ("feature", [name]) => name
            .as_text("The feature")
            .and_then(|name| choose("feature", &name, &["numcores"]))
            .map(|_| machine::cores().into()),
        ("settings", []) => Session::with(|session| session.settings()?.all()),
        ("settings", [name]) => {
            Session::with(|it| it.settings()?.get(&name.as_text("The setting")?))
        }
        _ => return None,
    })
}

fn act(function: &str, arguments: &[Value]) -> Option<Result<()>> {
    Some(match (function, arguments) {
        ("submit", [jobs]) => submit::submit_all(jobs),
        ("cancel", _) => control::cancel(arguments),
        ("pause", [cluster]) => control::tell(function, cluster, Request::Pause(true)),
        ("resume", [cluster]) => control::tell(function, cluster, Request::Pause(false)),
        ("promote", _) => control::shift(function, arguments, Request::Promote),
        ("demote", _) => control::shift(function, arguments, Request::Demote),
        ("settings", _) => Session::with(|session| {
            value::pairs(arguments)?
                .iter()
                .try_for_each(|(name, it)| session.settings()?.set(name, it))
        }),
        _ => return None,
    })
}

fn call_other(function: &str, arguments: &[Value]) -> Result<Option<Value>> {
    match (function, arguments) {
        ("matlabpool", _) => Session::with(|session| matlabpool::matlabpool(session, arguments)),
        (_, [Value::Objects(class, objects), rest @ ..]) => {
            object::call_method(class, objects, function, rest)
        }
        _ => wrong_arguments(function),
    }
}

fn wrong_arguments<T>(function: &str) -> Result<T> {
    fail!("usage", "{function} cannot take these arguments. See 'help {function}'.")
}
