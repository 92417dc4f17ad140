//! Routes each call of a public function or method to its implementation.

use parhive_config::{machine, site};
use parhive_core::{ErrorId, Result};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::role::is_pool_worker;
use parhive_interp::value::{Value, choose, wrong_arguments};
use parhive_pool::future::Future;
use parhive_pool::queue::{DataQueue, QueueKind};
use parhive_protocol::cluster::Request;
use parhive_report::doctor::DoctorReport;

use crate::clusters::{any_cluster, find_resource, profiles, scheduler};
use crate::common::handle::Handle;
use crate::common::{callback, paths, worker_record};
use crate::futures::future::{self, are_futures};
use crate::futures::{continuation, fetch, parfeval};
use crate::jobs::{batch, control, create, dfeval, find, recreate, results, store, submit};
use crate::overrides::parcellfun;
use crate::parfor::{last_loop, options};
use crate::pools::session::Session;
use crate::pools::{
    constant, data_queue, matlabpool, parpool, partition, pctconfig, pool, settings_view,
};
use crate::random::{global, stream};
use crate::spmd::{codistributor, composite, messages};
use crate::worker::{attached_files, current};
use crate::{methods, mpiprofile, overrides, validate};

/// The options that take any Octave value, which is encoded and stored unread.
const ANY_VALUE_OPTIONS: [&str; 2] = ["JobData", "UserData"];

/// Whether the function only passes its arguments on, so that Rust need not copy large ones.
pub fn takes_data(function: &str) -> bool {
    matches!(function, "parfeval" | "parfevalOnAll" | "send" | "draw" | "withEntry")
        || matches!(function, "Constant" | "settle" | "parcellfun" | "pararrayfun" | "rng")
        || matches!(function, "put" | "setEntry")
        || messages::FUNCTIONS.contains(&function)
}

/// Runs the public function or method of this name. `None` means that it has no output.
pub fn call(function: &str, mut arguments: Vec<Value>, outputs: usize) -> Result<Option<Value>> {
    if messages::FUNCTIONS.contains(&function) {
        return messages::call(function, &arguments, outputs);
    } else if profiles::FUNCTIONS.contains(&function) {
        return profiles::call(function, &arguments);
    } else if store::METHODS.contains(&function)
        && let Some(store) = arguments.first().and_then(Value::object)
    {
        return store::call(&store, function, arguments.len() - 1);
    } else if let Some(value) = call_pool_function(function, &arguments, outputs) {
        return value.map(Some);
    }
    // Options come last, in pairs, so only those positions are checked. Anywhere else such a word
    // is a value, as in `'Tag', 'userdata'`.
    for argument in (1..arguments.len()).rev().step_by(2).filter(|_| !takes_data(function)) {
        let name = arguments[argument - 1].text().unwrap_or_default();
        let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name.trim()));
        if is_among(&callback::PROPERTIES) {
            arguments[argument] = callback::keep(&arguments[argument], argument)?;
        } else if is_among(&ANY_VALUE_OPTIONS) {
            let encoded = octave()?
                .host
                .encode(ValueSource::Argument(ArgumentRef { argument, item: None }))?;
            arguments[argument] = Value::Encoded(encoded.into());
        }
    }
    match call_with_output(function, &arguments) {
        Some(value) => value.map(Some),
        None => match call_without_output(function, &arguments) {
            Some(outcome) => outcome.map(|()| None),
            None => call_other(function, &arguments),
        },
    }
}

/// Calls about pools, futures, Composites and random streams. `None` if no arm matches.
fn call_pool_function(
    function: &str,
    arguments: &[Value],
    outputs: usize,
) -> Option<Result<Value>> {
    Some(match (function, arguments) {
        ("parfeval" | "parfevalOnAll", _) => parfeval::parfeval(function, arguments),
        ("fetchOutputs", [futures, rest @ ..]) if are_futures(futures) => {
            fetch::fetch_outputs(futures, rest, outputs)
        }
        ("fetchNext", _) => fetch::fetch_next(arguments, outputs),
        ("wait", [futures, rest @ ..]) if are_futures(futures) => future::wait(futures, rest),
        ("afterEach", [queue, function]) if !are_futures(queue) => {
            data_queue::after_each(queue, function)
        }
        ("afterEach" | "afterAll", _) => continuation::after(function, arguments),
        ("poll", [queue] | [queue, _]) => data_queue::poll(queue, arguments.get(1)),
        ("DataQueue", []) => DataQueue::new(QueueKind::Callbacks).map(Handle::value),
        ("PollableDataQueue", _) => data_queue::pollable(arguments),
        ("Constant", _) => constant::constant(arguments),
        ("settle", [constant, _]) => constant::set_worker_value(constant),
        _ if function.starts_with("codistributor") => codistributor::call(function, arguments),
        ("Composite", _) => composite::create(arguments),
        ("entries", [composite]) => composite::entries(composite)
            .and_then(|entries| parhive_pool::composite::fetch(&entries))
            .map(Value::Cell),
        ("withEntry", [old, _, outline]) => composite::replace(old, outline),
        ("exist", [composite]) => composite::exist(composite),
        ("FevalFuture", []) => Ok(Handle::value(Future::placeholder(&future::FEVAL))),
        ("Pool", []) => Ok(pool::no_pool()),
        ("parpool", _) => Session::with(|session| parpool::parpool(session, arguments)),
        ("gcp", _) => Session::with(|session| parpool::gcp(session, arguments)),
        ("backgroundPool", []) => Session::with(Session::background_pool)
            .map(|pool| pool.map_or_else(pool::no_pool, pool::value_of)),
        ("partition", _) => partition::partition(arguments),
        ("parforOptions", _) => options::parfor_options(arguments),
        ("listAutoAttachedFiles", [pool]) => pool::auto_attached_files(pool),
        ("traffic", [pool]) => pool::traffic(pool),
        ("parcellfun" | "pararrayfun", [Value::Numbers(lengths), rest @ ..]) => {
            parcellfun::plan(function, lengths, rest)
        }
        ("RandStream", _) => stream::create(arguments, false),
        ("create", [_, rest @ ..]) => stream::create(rest, true),
        ("getGlobalStream", [_]) => global::global_stream().map(Value::from),
        ("setGlobalStream", [.., stream]) => global::set_global_stream(stream),
        ("rng", [_, wants_state, rest @ ..]) => global::rng(wants_state, rest),
        ("draw", _) => stream::draw(arguments),
        _ => return None,
    })
}

/// The other calls that return a value. `None` if no arm matches.
fn call_with_output(function: &str, arguments: &[Value]) -> Option<Result<Value>> {
    Some(match (function, arguments) {
        ("parcluster", []) => any_cluster::cluster_named(None),
        ("parcluster", [profile]) => any_cluster::parcluster(profile),
        (_, properties) if let Some(kind) = site::kind_named(function) => {
            scheduler::create(kind, properties)
        }
        ("getSubmitScript", [.., job]) if arguments.len() <= 2 => submit::submit_script(job),
        ("findResource", _) => find_resource::find_resource(arguments),
        ("createJob", _) => create::create_job(arguments),
        ("createCommunicatingJob", _) => create::create_communicating_job(arguments),
        ("createTask", _) => create::create_task(arguments),
        ("recreate", _) => recreate::recreate(arguments),
        ("batch", _) => batch::batch(arguments),
        ("dfeval", _) => dfeval::dfeval(arguments),
        ("dfevalasync", _) => dfeval::dfevalasync(arguments),
        ("wait", [array, rest @ ..]) => control::wait(array, rest),
        ("findJob", [by_state, rest @ ..]) => find::find_job(by_state, rest),
        ("findTask", [by_state, rest @ ..]) => find::find_task(by_state, rest),
        ("fetchOutputs", [job]) => results::fetch_outputs(job),
        ("getAllOutputArguments", [job]) => results::all_outputs(job),
        ("workspace", [job]) => results::workspace(job),
        ("diary", [job]) => results::diary(job),
        ("getDebugLog", [.., job]) if arguments.len() <= 2 => results::debug_log(job),
        ("getCurrentTask", []) => current::current_task(),
        ("getCurrentJob", []) => current::current_job(),
        ("getCurrentValueStore" | "getCurrentFileStore", []) => {
            current::current_store(function.trim_start_matches("getCurrent"))
        }
        ("getCurrentCluster", []) => current::current_cluster(),
        ("getCurrentWorker", []) => Ok(worker_record::current_worker()),
        ("getAttachedFilesFolder", [] | [_]) => attached_files::attached_folder(arguments.first()),
        ("lastLoop", []) => last_loop::figures(),
        ("lastLoopSummary", []) => last_loop::summary(),
        ("doctor", [cluster, rest @ ..]) => {
            validate::validate(cluster, rest, false).map(validate::exit_status)
        }
        ("feature", [name]) => name
            .as_text("The feature")
            .and_then(|name| choose(ErrorId::UnknownFeature, &name, &["numcores"]))
            .map(|_| machine::cores().into()),
        ("canUseParallelPool", []) => Session::with(|session| {
            Ok((session.pool_or_fail()?.is_some() || session.may_start_pool()?).into())
        }),
        ("isPoolWorker", []) => Ok(is_pool_worker().into()),
        ("pctconfig", _) => pctconfig::pctconfig(arguments),
        ("Settings", []) => Ok(settings_view::settings()),
        ("settings", []) => Session::with(|session| session.settings()?.all()),
        ("settings", [name]) => {
            Session::with(|session| session.settings()?.get(&name.as_text("The setting")?))
        }
        _ => return None,
    })
}

/// The calls that return nothing. `None` if no arm matches.
fn call_without_output(function: &str, arguments: &[Value]) -> Option<Result<()>> {
    Some(match (function, arguments) {
        ("submit", [jobs]) => submit::submit_all(jobs),
        ("cancel", [futures]) if are_futures(futures) => future::cancel(futures),
        ("validate", [cluster, rest @ ..]) => {
            validate::validate(cluster, rest, true).and_then(DoctorReport::conclude)
        }
        ("cancelAll", [queue]) => future::cancel_all(queue),
        ("close", [queue]) => data_queue::close(queue),
        ("send", [queue, _]) => data_queue::send(queue),
        ("reset", [stream] | [stream, _]) => stream::reset(stream, arguments.get(1)),
        ("addAttachedFiles", [pool, files]) => pool::require_open_pool(pool)
            .and_then(|it| it.pool.attach(paths::existing(function, files)?)),
        ("updateAttachedFiles", [pool]) => {
            pool::require_open_pool(pool).and_then(|it| it.pool.send_attached_files(true))
        }
        ("loaded", []) => overrides::apply_at_load(),
        ("cancel", _) => control::cancel(arguments),
        ("pause", [cluster]) => control::send_request(function, cluster, Request::Pause(true)),
        ("resume", [cluster]) => control::send_request(function, cluster, Request::Pause(false)),
        ("promote", _) => control::move_in_queue(function, arguments, Request::Promote),
        ("demote", _) => control::move_in_queue(function, arguments, Request::Demote),
        ("settings", _) => overrides::change_settings(arguments),
        _ => return None,
    })
}

fn call_other(function: &str, arguments: &[Value]) -> Result<Option<Value>> {
    match (function, arguments) {
        ("matlabpool", _) => Session::with(|session| matlabpool::matlabpool(session, arguments)),
        ("mpiprofile", _) => mpiprofile::mpiprofile(arguments),
        (_, [Value::Objects(class, objects), rest @ ..]) => {
            methods::call_method(class, objects, function, rest)
        }
        _ => wrong_arguments(function),
    }
}
