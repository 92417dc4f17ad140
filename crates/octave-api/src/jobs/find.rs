//! `findJob` and `findTask`. Asked for several outputs, they give a cell with one array a state.

use std::sync::Arc;

use parhive_core::model::{JobStatus, State};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::object::{Class, Object};
use parhive_interp::value::{Value, pairs, wrong_arguments};
use parhive_jobs::With;
use parhive_report::tables;

use super::job::{self, Job};
use super::task::{self, Task};
use crate::clusters::job_cluster::Home;

struct Conditions<'a>(Vec<(&'static str, &'a Value)>);

impl<'a> Conditions<'a> {
    fn new(class: &Class, arguments: &'a [Value]) -> Result<Self> {
        let named = match arguments {
            [ids @ Value::Numbers(_)] => vec![("ID".into(), ids)],
            _ => pairs(arguments)?,
        };
        named
            .into_iter()
            .map(|(name, it)| Ok((class.property(&name)?, it)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// `listed` spares a request for the properties that it knows.
    fn hold(&self, object: &dyn Object, listed: impl Fn(&str) -> Option<Value>) -> Result<bool> {
        for &(property, wanted) in &self.0 {
            let actual = listed(property).map_or_else(|| object.get(property), Ok)?;
            let holds = match (&actual, wanted) {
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
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub fn find_job(by_state: &Value, arguments: &[Value]) -> Result<Value> {
    let Some((cluster, rest)) = arguments.split_first() else { return wrong_arguments("findJob") };
    let home = Home::require(cluster)?;
    let (conditions, mut found) = (Conditions::new(home.job_class(), rest)?, Vec::new());
    for status in home.cluster.jobs()? {
        if conditions
            .hold(&*home.job(status.progress.id), |it| job::listed_property(&status, it))?
        {
            found.push(status);
        }
    }
    let those = |keep: fn(State) -> bool| {
        home.jobs(
            found
                .iter()
                .map(|it: &JobStatus| &it.progress)
                .filter(|it| keep(it.state()))
                .map(|it| it.id),
        )
    };
    if !by_state.as_flag("")? {
        return Ok(those(|_| true));
    }
    let queued = home.jobs(tables::queue_order(&found));
    Ok(Value::Cell(vec![
        those(|it| it == State::Pending),
        queued,
        those(|it| it == State::Running),
        those(State::is_over),
    ]))
}

pub fn find_task(by_state: &Value, arguments: &[Value]) -> Result<Value> {
    let Some((job, rest)) =
        arguments.split_first().and_then(|(it, rest)| Some((it.object::<Job>()?, rest)))
    else {
        return wrong_arguments("findTask");
    };
    let (conditions, mut found) = (Conditions::new(job.home.task_class(), rest)?, Vec::new());
    for status in job.home.cluster.tasks(job.id, With::Nothing) {
        let status = status?;
        let task = Task { job: Arc::clone(&job), id: status.id };
        if conditions.hold(&task, |it| task::listed_property(&status, it))? {
            found.push((status.id, status.progress.state()));
        }
    }
    let those = |state: Option<State>| {
        job.home.tasks(
            job.id,
            found.iter().filter(|it| state.is_none_or(|state| it.1 == state)).map(|it| it.0),
        )
    };
    Ok(match by_state.as_flag("")? {
        true => Value::Cell(
            [State::Pending, State::Running, State::Finished].map(Some).map(those).into(),
        ),
        false => those(None),
    })
}
