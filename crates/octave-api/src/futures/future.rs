//! The future classes, with `wait` and `cancel`, and a pool's `FevalQueue`, which is their `Parent`.

use std::sync::Arc;

use parhive_core::model::{State, TaskError};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::error_location;
use parhive_interp::object::{Class, Object, indented, list_properties, property_values};
use parhive_interp::value::Value;
use parhive_pool::future::Future;
use parhive_pool::{Pool, PoolKind, SlotSet, callbacks};
use parhive_report::tables;

use crate::common::arguments::state_and_timeout;
use crate::common::handle::Handle;
use crate::common::missing_code;
use crate::common::properties::{error_value, time_property};
use crate::pools::pool::PoolPart;

pub const FEVAL: Class = Class {
    name: "parallel.FevalFuture",
    parents: &["parallel.Future"],
    properties: &[
        "ID",
        "Function",
        "State",
        "Read",
        "Error",
        "Diary",
        "InputArguments",
        "NumOutputArguments",
        "OutputArguments",
        "CreateDateTime",
        "StartDateTime",
        "FinishDateTime",
        "RunningDuration",
        "Parent",
    ],
    describe: Some(describe),
    placeholder: Some(|| Arc::new(Handle(Future::placeholder(&FEVAL)))),
    ..Class::DEFAULT
};
pub const ON_ALL: Class = Class { name: "parallel.FevalOnAllFuture", ..FEVAL };
pub const AFTER_EACH: Class = Class { name: "parallel.AfterEachFuture", ..FEVAL };
pub const AFTER_ALL: Class = Class { name: "parallel.AfterAllFuture", ..FEVAL };

/// The display of an array has at most this many rows.
const MAX_ROWS: usize = 50;

fn label(future: &Future) -> Result<String> {
    let function = parhive_interp::interpreter::octave()?.host.inspect(&future.function)?;
    Ok(function.text().unwrap_or_else(|| function.to_string()))
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    if let [one] = &Handle::<Future>::targets_among(&objects[..objects.len().min(2)])[..] {
        let mut rows =
            property_values(&Handle(one.clone()), &["ID", "State", "Read", "NumOutputArguments"])?;
        rows.insert(1, ("Function".into(), Value::Function(tables::one_line(&label(one)?))));
        let error =
            failure(one).map(|it| format!("\n  Error{}: {}\n", error_location(&it), it.error));
        return Ok(list_properties(one.class, rows) + &error.unwrap_or_default());
    }
    let row = |future: Arc<Future>| {
        let error = failure(&future).map(|it| it.error.message).unwrap_or_default();
        let read = if future.progress().is_read { "yes" } else { "no" };
        Ok([future.id.to_string(), future.state_name().into(), read.into(), label(&future)?, error])
    };
    let rows = Handle::targets_among(&objects[..objects.len().min(MAX_ROWS)]).into_iter().map(row);
    let table = tables::table(
        ["ID", "State", "Read", "Function", "Error"],
        rows.collect::<Result<Vec<_>>>()?,
    );
    let which = if objects.len() > MAX_ROWS { "; the first" } else { "" };
    Ok(format!("  {} futures{which}:\n\n{}", objects.len(), indented(&table)))
}

/// The future's error. On a cluster it also names any file that the worker lacks.
pub fn failure(future: &Future) -> Option<TaskError> {
    let mut failure = future.progress().error.clone()?;
    if Pool::of(future).is_some_and(|pool| pool.kind == PoolKind::Cluster) {
        failure.error.message = missing_code::explain(&failure.error.message);
    }
    Some(failure)
}

impl Object for Handle<Future> {
    fn identity(&self) -> u64 {
        self.address()
    }

    fn class(&self) -> &'static Class {
        self.class
    }

    fn get(&self, property: &str) -> Result<Value> {
        // A program may poll `State` in a loop that never pauses, so callbacks must run here.
        if property == "State" {
            callbacks::run()?;
        }
        Ok(match property {
            "ID" if self.id == 0 => (-1.0).into(),
            "ID" => (self.id as f64).into(),
            "Function" => self.function.clone(),
            "State" => self.state_name().into(),
            "Read" => self.progress().is_read.into(),
            "Error" => failure(self).as_ref().map_or(Value::EMPTY, error_value),
            "Diary" => Value::Text(self.progress().diary.clone()),
            "InputArguments" => self.arguments.clone(),
            "NumOutputArguments" => self.outputs.into(),
            "OutputArguments" => {
                let progress = self.progress();
                Value::Rows(if progress.state.is_over() {
                    progress.rows.clone()
                } else {
                    Vec::new()
                })
            }
            "Parent" => Pool::of(self).map_or(Value::EMPTY, |it| queue_of(it, SlotSet::default())),
            _ => {
                let progress = self.progress();
                time_property(property, [self.created, 0, progress.started, progress.finished])
                    .unwrap_or(Value::EMPTY)
            }
        })
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        property_values(self, &["ID", "State", "Read", "Diary", "NumOutputArguments"])
    }

    fn delete(&self) -> Result<()> {
        self.cancel();
        Ok(())
    }
}

pub fn are_futures(value: &Value) -> bool {
    matches!(value, Value::Objects(class, _) if class.parents == FEVAL.parents)
}

pub fn futures(function: &str, value: &Value) -> Result<Vec<Arc<Future>>> {
    let found = Handle::targets(value).or_else(|| value.is_empty().then(Vec::new));
    found.map_or_else(|| value.invalid(&format!("The argument of {function}"), "futures"), Ok)
}

/// `wait(futures, [state], [seconds])`
pub fn wait(array: &Value, rest: &[Value]) -> Result<Value> {
    let (state, deadline) = state_and_timeout(rest)?;
    for future in futures("wait", array)? {
        if !future.wait(state, deadline)? {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

/// In reverse order, so that freeing a worker does not start one that is about to be cancelled.
pub fn cancel(array: &Value) -> Result<()> {
    futures("cancel", array).map(|all| all.iter().rev().for_each(|future| future.cancel()))
}

pub const FEVAL_QUEUE: Class = Class {
    name: "parallel.FevalQueue",
    properties: &["QueuedFutures", "RunningFutures"],
    aliases: &[("Parent", "Parent")],
    ..Class::DEFAULT
};

struct FevalQueue(Arc<PoolPart>);

pub fn queue_of(pool: Arc<Pool>, slots: SlotSet) -> Value {
    Arc::new(FevalQueue(PoolPart { pool, slots }.into())).into()
}

impl FevalQueue {
    fn futures(&self) -> Vec<Arc<Future>> {
        self.0.pool.read(|dispatcher| dispatcher.futures_of(&self.0.slots)).unwrap_or_default()
    }
}

impl Object for FevalQueue {
    fn class(&self) -> &'static Class {
        &FEVAL_QUEUE
    }

    fn get(&self, property: &str) -> Result<Value> {
        let state = match property {
            "Parent" => return Ok(self.0.clone().into()),
            "QueuedFutures" => State::Queued,
            _ => State::Running,
        };
        Ok(Handle::row(&FEVAL, self.futures().into_iter().filter(|future| future.state() == state)))
    }

    fn identity(&self) -> u64 {
        self.0.identity()
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        Ok(Vec::new())
    }
}

pub fn cancel_all(queue: &Value) -> Result<()> {
    let Some(queue) = queue.object::<FevalQueue>() else {
        fail!(
            ErrorId::Usage,
            "cancelAll takes a pool's FevalQueue, as in cancelAll(pool.FevalQueue)."
        );
    };
    queue.futures().iter().rev().for_each(|future| future.cancel());
    Ok(())
}
