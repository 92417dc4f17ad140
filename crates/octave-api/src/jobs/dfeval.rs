//! `dfeval` and `dfevalasync`: one job with a task for each set of inputs.

use std::sync::Arc;
use std::time::Duration;

use parhive_core::model::{State, TaskSpec};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::{ArgumentRef, ValueSource};
use parhive_interp::object::Object;
use parhive_interp::value::{Value, option_pairs, wrong_arguments};

use super::batch::{create_and_submit, task_options};
use super::create::{chosen_cluster, default_spec};
use super::job::Job;
use super::task_function::store_functions;
use super::{control, results};
use crate::clusters::find_resource;
use crate::clusters::job_cluster::JobCluster;
use crate::common::arguments::{Options, output_count, take_option};

fn dfeval_cluster(options: &mut Options) -> Result<JobCluster> {
    let mut text = |name| take_option(options, &[name]).map(|it| it.as_text(name)).transpose();
    let (name, address) = (text("JobManager")?, text("LookupURL")?);
    let named = match (&name, &address) {
        (None, None) => None,
        _ => find_resource::search(name.as_deref(), address.as_deref())?.into_iter().next(),
    };
    chosen_cluster(named.map(|manager| manager.job_cluster()).transpose()?, options)
}

/// Creates and submits the job, and returns it with its `StopOnError` option. The arguments are the
/// function, the number of outputs, a cell array for each input, and options.
fn submit_job(function: &str, all: &[Value]) -> Result<(Arc<Job>, bool)> {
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
    let mut options = option_pairs(&rest[lists..])?;
    let stops_on_error = take_option(&mut options, &["StopOnError"])
        .map_or(Ok(false), |it| it.as_flag("StopOnError"))?;
    if stops_on_error && function == "dfevalasync" {
        fail!(ErrorId::Usage, "only dfeval can stop on an error. Leave StopOnError out.");
    }
    let (cluster, defaults) =
        (dfeval_cluster(&mut options)?, task_options(&mut options, output_count(outputs)?)?);
    let add = |job: &Job| {
        let task_functions = store_functions(job, functions, 0)?;
        let task = |k: usize| -> Result<TaskSpec> {
            let picks: Vec<_> =
                (2..2 + lists).map(|argument| ArgumentRef { argument, item: Some(k) }).collect();
            task_functions[k % task_functions.len()].task(job, ValueSource::Cell(&picks), &defaults)
        };
        job.cluster.backend.add_tasks(job.id, (0..count).map(task)).map(drop)
    };
    Ok((create_and_submit(&cluster, default_spec(&cluster)?, options, add)?, stops_on_error))
}

pub fn dfevalasync(arguments: &[Value]) -> Result<Value> {
    submit_job("dfevalasync", arguments).map(|(job, _)| job.into())
}

/// A job with a failed task is kept, since it holds the other tasks' results.
pub fn dfeval(arguments: &[Value]) -> Result<Value> {
    let (job, stops_on_error) = submit_job("dfeval", arguments)?;
    let stop_on_error = |status: &parhive_core::model::JobStatus| match status.counts.failed {
        1.. if stops_on_error && status.progress.state().is_active() => {
            control::cancel(&[job.clone().into(), "another task has failed".into()])
        }
        _ => Ok(()),
    };
    let step = Duration::from_millis(if stops_on_error { 100 } else { 1000 });
    job.cluster.backend.wait((job.target(), State::Finished), None, step, stop_on_error)?;
    let outputs = results::fetch_outputs(&job.clone().into())?;
    job.delete().map(|()| outputs)
}
