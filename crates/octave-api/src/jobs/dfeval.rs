//! `dfeval` and `dfevalasync`: one job with a task for each set of inputs.

use std::sync::Arc;
use std::time::Duration;

use parhive_core::model::{State, TaskSpec};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::{Pick, Source};
use parhive_interp::object::Object;
use parhive_interp::value::{Value, pairs, wrong_arguments};

use super::batch::{create_and_submit, task_options};
use super::create::{chosen_home, default_spec};
use super::job::Job;
use super::task_function::callees;
use super::{control, results};
use crate::clusters::find_resource;
use crate::clusters::job_cluster::Home;
use crate::common::arguments::{Options, output_count, take_option};

fn dfeval_home(options: &mut Options) -> Result<Home> {
    let mut text = |name| take_option(options, &[name]).map(|it| it.as_text(name)).transpose();
    let (name, address) = (text("JobManager")?, text("LookupURL")?);
    let named = match (&name, &address) {
        (None, None) => None,
        _ => find_resource::search(name.as_deref(), address.as_deref())?.into_iter().next(),
    };
    chosen_home(named.map(|manager| manager.home()).transpose()?, options)
}

/// The arguments are the function, the number of outputs, a cell array for each input, and options.
fn spread(function: &str, all: &[Value]) -> Result<(Arc<Job>, bool)> {
    let [functions, outputs, rest @ ..] = all else { return wrong_arguments(function) };
    let lists = rest.iter().take_while(|it| matches!(it, Value::Cell(_))).count();
    let sizes =
        rest[..lists].iter().chain(matches!(functions, Value::Cell(_)).then_some(functions));
    let sizes: std::collections::BTreeSet<_> = sizes.map(|it| it.items().len()).collect();
    let (Some(&count @ 1..), 1) = (sizes.first(), sizes.len()) else {
        fail!(
            ErrorId::Usage,
            "{function} needs each input in a cell array, with one item for each task."
        );
    };
    let mut options = pairs(&rest[lists..])?;
    let stops = take_option(&mut options, &["StopOnError"])
        .map_or(Ok(false), |it| it.as_flag("StopOnError"))?;
    if stops && function == "dfevalasync" {
        fail!(ErrorId::Usage, "only dfeval can stop on an error. Leave StopOnError out.");
    }
    let (home, pattern) =
        (dfeval_home(&mut options)?, task_options(&mut options, output_count(outputs)?)?);
    let add = |job: &Job| {
        let callees = callees(job, functions, 0)?;
        let task = |k: usize| -> Result<TaskSpec> {
            let picks: Vec<_> =
                (2..2 + lists).map(|argument| Pick { argument, item: Some(k) }).collect();
            callees[k % callees.len()].task(job, Source::Cell(&picks), &pattern)
        };
        job.home.cluster.add_tasks(job.id, (0..count).map(task)).map(drop)
    };
    Ok((create_and_submit(&home, default_spec(&home)?, options, add)?, stops))
}

pub fn dfevalasync(arguments: &[Value]) -> Result<Value> {
    spread("dfevalasync", arguments).map(|(job, _)| job.into())
}

/// A job with a failed task is kept, since it holds the other tasks' results.
pub fn dfeval(arguments: &[Value]) -> Result<Value> {
    let (job, stops) = spread("dfeval", arguments)?;
    let stop_on_error = |status: &parhive_core::model::JobStatus| match status.counts.failed {
        1.. if stops && status.progress.state().is_active() => {
            control::cancel(&[job.clone().into(), "another task has failed".into()])
        }
        _ => Ok(()),
    };
    let step = Duration::from_millis(if stops { 100 } else { 1000 });
    job.home.cluster.wait((job.target(), State::Finished), None, step, stop_on_error)?;
    let outputs = results::fetch_outputs(&job.clone().into())?;
    job.delete().map(|()| outputs)
}
