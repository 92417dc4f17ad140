//! Routes each call of a public function or method to its implementation.

use parhive_config::{machine, site};
use parhive_core::{ErrorId, Result};
use parhive_interp::interpreter::{Pick, Source, octave};
use parhive_interp::role::is_worker;
use parhive_interp::value::{Value, choose, wrong_arguments};
use parhive_pool::future::Future;
use parhive_pool::queue::Queue;
use parhive_pool::toolbox_answers;
use parhive_protocol::cluster::Request;
use parhive_report::doctor::Report;

use crate::clusters::{any_cluster, find_resource, profiles, scheduler};
use crate::common::handle::Handle;
use crate::common::{paths, worker_record};
use crate::futures::future::{self, are_futures};
use crate::futures::{continuation, fetch, parfeval};
use crate::jobs::{batch, control, create, dfeval, find, recreate, results, submit};
use crate::parfor::{last_loop, options};
use crate::pools::session::Session;
use crate::pools::{constant, data_queue, matlabpool, parpool, pool};
use crate::spmd::{codistributor, composite, messages};
use crate::worker::{attached_files, current};
use crate::{methods, rand_stream, validate};

/// The options whose value can be anything, and is kept whole.
const TAKE_ANY_VALUE: [&str; 2] = ["JobData", "UserData"];

/// Whether the function passes its arguments on, so that only their outline need be read.
pub fn takes_data(function: &str) -> bool {
    matches!(function, "parfeval" | "parfevalOnAll" | "send" | "draw" | "withEntry")
        || matches!(function, "Constant" | "settle")
        || messages::FUNCTIONS.contains(&function)
}

pub fn call(function: &str, mut arguments: Vec<Value>, outputs: usize) -> Result<Option<Value>> {
    if messages::FUNCTIONS.contains(&function) {
        return messages::call(function, &arguments, outputs);
    } else if profiles::FUNCTIONS.contains(&function) {
        return profiles::call(function, &arguments);
    } else if let Some(value) = serve_pool(function, &arguments, outputs) {
        return value.map(Some);
    }
    // Options come last, in pairs. Elsewhere such a word is a value, as in `'Tag', 'userdata'`.
    for argument in (1..arguments.len()).rev().step_by(2).filter(|_| !takes_data(function)) {
        if arguments[argument - 1]
            .text()
            .is_some_and(|it| choose(ErrorId::UnknownOption, &it, &TAKE_ANY_VALUE).is_ok())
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

fn serve_pool(function: &str, arguments: &[Value], outputs: usize) -> Option<Result<Value>> {
    Some(match (function, arguments) {
        ("parfeval" | "parfevalOnAll", _) => parfeval::parfeval(function, arguments),
        ("fetchOutputs", [it, rest @ ..]) if are_futures(it) => {
            fetch::fetch_outputs(it, rest, outputs)
        }
        ("fetchNext", _) => fetch::fetch_next(arguments, outputs),
        ("wait", [it, rest @ ..]) if are_futures(it) => future::wait(it, rest),
        ("afterEach", [it, function]) if !are_futures(it) => data_queue::after_each(it, function),
        ("afterEach" | "afterAll", _) => continuation::after(function, arguments),
        ("poll", [it] | [it, _]) => data_queue::poll(it, arguments.get(1)),
        ("DataQueue" | "PollableDataQueue", []) => {
            Queue::new(function != "DataQueue").map(Handle::value)
        }
        ("Constant", _) => constant::constant(arguments),
        ("settle", [it, _]) => constant::settle(it),
        _ if function.starts_with("codistributor") => codistributor::call(function, arguments),
        ("Composite", _) => composite::create(arguments),
        ("entries", [it]) => composite::entries(it)
            .and_then(|it| parhive_pool::composite::fetch(&it))
            .map(Value::Cell),
        ("withEntry", [old, _, outline]) => composite::replace(old, outline),
        ("exist", [it]) => composite::exist(it),
        ("FevalFuture", []) => Ok(Handle::value(Future::placeholder(&future::FEVAL))),
        ("Pool", []) => Ok(pool::no_pool()),
        ("parpool", _) => Session::with(|session| parpool::parpool(session, arguments)),
        ("gcp", _) => Session::with(|session| parpool::gcp(session, arguments)),
        ("backgroundPool", []) => Session::with(Session::background_pool)
            .map(|it| it.map_or_else(pool::no_pool, Handle::value)),
        ("parforOptions", _) => options::parfor_options(arguments),
        ("listAutoAttachedFiles", [it]) => pool::auto_attached_files(it),
        ("traffic", [it]) => pool::traffic(it),
        ("RandStream", _) => rand_stream::create(arguments, false),
        ("create", [_, rest @ ..]) => rand_stream::create(rest, true),
        ("getGlobalStream", [_]) => Ok(rand_stream::global_stream().into()),
        ("setGlobalStream", [.., it]) => rand_stream::set_global_stream(it),
        ("draw", _) => rand_stream::draw(arguments),
        _ => return None,
    })
}

fn give_value(function: &str, arguments: &[Value]) -> Option<Result<Value>> {
    Some(match (function, arguments) {
        ("parcluster", []) => any_cluster::cluster_named(None),
        ("parcluster", [profile]) => any_cluster::parcluster(profile),
        (_, properties) if let Some(kind) = site::kind_named(function) => {
            scheduler::create(kind, properties)
        }
        ("getSubmitScript", [.., job]) if arguments.len() <= 2 => submit::rehearse(job),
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
        ("canUseParallelPool", []) => {
            Session::with(|it| Ok((it.pool_or_fail()?.is_some() || it.may_start_pool()?).into()))
        }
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
        ("cancel", [futures]) if are_futures(futures) => future::cancel(futures),
        ("validate", [cluster, rest @ ..]) => {
            validate::validate(cluster, rest, true).and_then(Report::conclude)
        }
        ("cancelAll", [queue]) => future::cancel_all(queue),
        ("send", [queue, _]) => data_queue::send(queue),
        ("reset", [it] | [it, _]) => rand_stream::reset(it, arguments.get(1)),
        ("addAttachedFiles", [it, files]) => {
            pool::require_open_pool(it).and_then(|it| it.attach(paths::existing(function, files)?))
        }
        ("updateAttachedFiles", [it]) => {
            pool::require_open_pool(it).and_then(|it| it.send_attached_files(true))
        }
        ("loaded", []) => {
            Session::with(|it| toolbox_answers::turn(!is_worker() && it.answers_as_toolbox()))
        }
        ("unloaded", []) => toolbox_answers::turn(false),
        ("cancel", _) => control::cancel(arguments),
        ("pause", [cluster]) => control::tell(function, cluster, Request::Pause(true)),
        ("resume", [cluster]) => control::tell(function, cluster, Request::Pause(false)),
        ("promote", _) => control::shift(function, arguments, Request::Promote),
        ("demote", _) => control::shift(function, arguments, Request::Demote),
        ("settings", _) => Session::with(|session| {
            parhive_interp::value::pairs(arguments)?
                .iter()
                .try_for_each(|(name, it)| session.settings()?.set(name, it))?;
            toolbox_answers::turn(session.settings()?.answers_as_toolbox)
        }),
        _ => return None,
    })
}

fn call_other(function: &str, arguments: &[Value]) -> Result<Option<Value>> {
    match (function, arguments) {
        ("matlabpool", _) => Session::with(|session| matlabpool::matlabpool(session, arguments)),
        (_, [Value::Objects(class, objects), rest @ ..]) => {
            methods::call_method(class, objects, function, rest)
        }
        _ => wrong_arguments(function),
    }
}
