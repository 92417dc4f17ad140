//! `findJob` and `findTask`. When called with several outputs, they return a cell with one array
//! for each state.

use std::sync::Arc;

use parhive_core::model::{JobStatus, State};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::object::{Class, Object};
use parhive_interp::value::{Value, option_pairs, wrong_arguments};
use parhive_jobs::TaskParts;
use parhive_report::tables;

use super::job::{self, Job};
use super::task::{self, Task};
use crate::clusters::job_cluster::JobCluster;

/// The properties to search by, each with its wanted value.
struct Conditions<'a>(Vec<(&'static str, &'a Value)>);

impl<'a> Conditions<'a> {
    fn new(class: &Class, arguments: &'a [Value]) -> Result<Self> {
        let named = match arguments {
            [ids @ Value::Numbers(_)] => vec![("ID".into(), ids)],
            _ => option_pairs(arguments)?,
        };
        named
            .into_iter()
            .map(|(name, value)| Ok((class.property(&name)?, value)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether the object meets all conditions. `listed` supplies the properties that need no
    /// request.
    fn are_met_by(
        &self,
        object: &dyn Object,
        listed: impl Fn(&str) -> Option<Value>,
    ) -> Result<bool> {
        for &(property, wanted) in &self.0 {
            let actual = listed(property).map_or_else(|| object.get(property), Ok)?;
            let is_met = match (&actual, wanted) {
                (Value::Numbers(id), Value::Numbers(ids)) if property == "ID" => {
                    ids.iter().any(|it| id.contains(it))
                }
                (Value::Text(state), Value::Text(wanted)) if property == "State" => {
                    state.eq_ignore_ascii_case(wanted)
                }
                (Value::Encoded(a), Value::Encoded(b)) => a.bytes[..] == b.bytes[..],
                (Value::Encoded(_), _) => {
                    fail!(
                        ErrorId::Usage,
                        "{property} cannot be searched by value. Pass a function that tests it."
                    )
                }
                _ => actual.equals(wanted),
            };
            if !is_met {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub fn find_job(by_state: &Value, arguments: &[Value]) -> Result<Value> {
    let Some((cluster, rest)) = arguments.split_first() else { return wrong_arguments("findJob") };
    let cluster = JobCluster::require(cluster)?;
    let (conditions, mut found) = (Conditions::new(cluster.job_class(), rest)?, Vec::new());
    for status in cluster.statuses()? {
        if conditions.are_met_by(&*cluster.job(status.progress.id), |name| {
            job::status_property(&status, name)
        })? {
            found.push(status);
        }
    }
    let select = |keep: fn(State) -> bool| {
        cluster.jobs(
            found
                .iter()
                .map(|job: &JobStatus| &job.progress)
                .filter(|job| keep(job.state()))
                .map(|job| job.id),
        )
    };
    if !by_state.as_flag("")? {
        return Ok(select(|_| true));
    }
    let queued = cluster.jobs(tables::queue_order(&found));
    Ok(Value::Cell(vec![
        select(|state| state == State::Pending),
        queued,
        select(|state| state == State::Running),
        select(State::is_over),
    ]))
}

pub fn find_task(by_state: &Value, arguments: &[Value]) -> Result<Value> {
    let Some((job, rest)) =
        arguments.split_first().and_then(|(it, rest)| Some((it.object::<Job>()?, rest)))
    else {
        return wrong_arguments("findTask");
    };
    let (conditions, mut found) = (Conditions::new(job.cluster.task_class(), rest)?, Vec::new());
    for status in job.cluster.backend.tasks(job.id, TaskParts::Nothing) {
        let status = status?;
        let task = Task { job: Arc::clone(&job), id: status.id };
        if conditions.are_met_by(&task, |name| task::status_property(&status, name))? {
            found.push((status.id, status.progress.state()));
        }
    }
    let select = |state: Option<State>| {
        job.cluster.tasks(
            job.id,
            found.iter().filter(|it| state.is_none_or(|state| it.1 == state)).map(|it| it.0),
        )
    };
    Ok(match by_state.as_flag("")? {
        true => Value::Cell(
            [State::Pending, State::Running, State::Finished].map(Some).map(select).into(),
        ),
        false => select(None),
    })
}
