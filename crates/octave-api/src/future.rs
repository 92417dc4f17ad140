//! The future objects: waiting for them, reading them and cancelling them.

use std::sync::Arc;

use parhive_core::model::{State, TaskError};
use parhive_core::{Error, ErrorId, Result, fail, lock, units};
use parhive_interp::interpreter::origin;
use parhive_interp::object::{Array, Class, Object, indented, list_properties, named};
use parhive_interp::value::{Value, choose, pairs, wrong_arguments};
use parhive_pool::future::{Arrivals, Future, Watcher};
use parhive_pool::{PoolKind, callbacks};
use parhive_report::tables;

use crate::control::{deadline_after, state_and_timeout};
use crate::handle::Handle;
use crate::job::time_property;
use crate::missing_code;
use crate::task::error_value;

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
    ..Class::PLAIN
};
pub const ON_ALL: Class = Class { name: "parallel.FevalOnAllFuture", ..FEVAL };
pub const AFTER_EACH: Class = Class { name: "parallel.AfterEachFuture", ..FEVAL };
pub const AFTER_ALL: Class = Class { name: "parallel.AfterAllFuture", ..FEVAL };

/// The display of an array has at most this many rows.
const MOST_ROWS: usize = 50;

fn label(future: &Future) -> Result<String> {
    let function = parhive_interp::interpreter::octave()?.host.inspect(&future.function)?;
    Ok(function.text().unwrap_or_else(|| function.to_string()))
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    if let [one] = &Handle::<Future>::targets_among(&objects[..objects.len().min(2)])[..] {
        let mut rows = named(&Handle(one.clone()), &["ID", "State", "Read", "NumOutputArguments"])?;
        rows.insert(1, ("Function".into(), Value::Function(tables::one_line(&label(one)?))));
        let error = failure(one).map(|it| format!("\n  Error{}: {}\n", origin(&it), it.error));
        return Ok(list_properties(one.class, rows) + &error.unwrap_or_default());
    }
    let row = |it: Arc<Future>| {
        let error = failure(&it).map(|it| it.error.message).unwrap_or_default();
        let read = if it.progress().is_read { "yes" } else { "no" };
        Ok([it.id.to_string(), it.state_name().into(), read.into(), label(&it)?, error])
    };
    let rows = Handle::targets_among(&objects[..objects.len().min(MOST_ROWS)]).into_iter().map(row);
    let table = tables::table(
        ["ID", "State", "Read", "Function", "Error"],
        rows.collect::<Result<Vec<_>>>()?,
    );
    let which = if objects.len() > MOST_ROWS { "; the first" } else { "" };
    Ok(format!("  {} futures{which}:\n\n{}", objects.len(), indented(&table)))
}

pub fn failure(future: &Future) -> Option<TaskError> {
    let mut failure = future.progress().error.clone()?;
    if future.pool.as_ref().is_some_and(|pool| pool.kind == PoolKind::Cluster) {
        failure.error.message = missing_code::explain(&failure.error.message);
    }
    Some(failure)
}

/// The error keeps the identifier that the future's function gave it.
fn output_rows(future: &Future) -> Result<Vec<Value>> {
    let Some(failure) = failure(future) else { return Ok(future.progress().rows.clone()) };
    let message = format!("future {} failed{}: {}", future.id, origin(&failure), failure.error);
    Err(match failure.error.id {
        id if id.is_empty() => Error::new(ErrorId::FutureFailed, message),
        id => Error { id, message },
    })
}

impl Object for Handle<Future> {
    fn identity(&self) -> u64 {
        self.address()
    }

    fn class(&self) -> &'static Class {
        self.class
    }

    fn get(&self, property: &str) -> Result<Value> {
        // A program may watch a state in a loop with no pause.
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
            "Parent" => self.pool.as_ref().map_or(Value::EMPTY, crate::parfeval::queue_of),
            _ => {
                let it = self.progress();
                time_property(property, [self.created, 0, it.started, it.finished])
                    .unwrap_or(Value::EMPTY)
            }
        })
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        named(self, &["ID", "State", "Read", "Diary", "NumOutputArguments"])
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
    found.map_or_else(|| value.wrong(&format!("The argument of {function}"), "futures"), Ok)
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

/// From the last, so that no cancellation makes room for one that is about to be cancelled.
pub fn cancel(array: &Value) -> Result<()> {
    futures("cancel", array).map(|all| all.iter().rev().for_each(|future| future.cancel()))
}

fn require_outputs(future: &Future, wanted: usize) -> Result<()> {
    if wanted > future.outputs as usize {
        fail!(
            ErrorId::FutureTooManyOutputs,
            "future {} was made with {}, and {wanted} cannot be fetched. Ask for more where you make it.",
            future.id,
            units::count(future.outputs, "output")
        );
    }
    Ok(())
}

/// `fetchOutputs(futures, ['UniformOutput', flag])`
pub fn fetch_outputs(array: &Value, options: &[Value], wanted: usize) -> Result<Value> {
    let mut stacks = true;
    for (name, value) in pairs(options)? {
        stacks = value.as_flag(choose(ErrorId::UnknownOption, &name, &["UniformOutput"])?)?;
    }
    let (all, mut rows) = (futures("fetchOutputs", array)?, Vec::new());
    for future in &all {
        future.require_available().and_then(|()| require_outputs(future, wanted))?;
    }
    for future in &all {
        future.wait(State::Finished, None)?;
        future.progress().is_read = true;
        rows.append(&mut output_rows(&future)?);
    }
    let count = wanted.max(all.iter().all(|future| future.outputs > 0).into());
    Ok(Value::Columns { rows, count, stacks }.spread())
}

/// What `fetchNext` remembers of an array, so that a call takes no longer for a long one.
struct Unread {
    arrivals: Arc<Arrivals>,
    /// No future before this place is unread.
    first: usize,
}

impl Unread {
    fn of(futures: &[Arc<Future>]) -> Result<Self> {
        futures.iter().try_for_each(|future| future.require_available())?;
        let arrivals = Arc::new(Arrivals::default());
        let watch = |(place, it): (usize, &Arc<Future>)| {
            it.watch(Watcher::Array(Arc::downgrade(&arrivals), place))
                .map(|(order, _)| (order, place))
        };
        let mut earlier: Vec<_> = futures.iter().enumerate().filter_map(watch).collect();
        earlier.sort();
        earlier.into_iter().rev().for_each(|(_, place)| lock(&arrivals).push_front(place));
        Ok(Self { arrivals, first: 0 })
    }
}

/// The first unread future, and the queue of those that finish.
fn survey(value: &Value, array: &Array) -> Result<(Arc<Future>, Arc<Arrivals>)> {
    let mut memo = lock(&array.memo);
    if memo.is_none() {
        *memo = Some(Box::new(Unread::of(&futures("fetchNext", value)?)?));
    }
    if let Some(Unread { arrivals, first }) = memo.as_mut().and_then(|it| it.downcast_mut()) {
        while let Some(future) =
            array.get(*first..=*first).and_then(|it| Handle::<Future>::targets_among(it).pop())
        {
            if !future.progress().is_read {
                return Ok((future, arrivals.clone()));
            }
            *first += 1;
        }
    }
    fail!(
        ErrorId::FutureNoneUnread,
        "every future here has been read. Call fetchNext once for each."
    )
}

/// `fetchNext(futures, [seconds])`
pub fn fetch_next(arguments: &[Value], wanted: usize) -> Result<Value> {
    let ([value @ Value::Objects(_, array)] | [value @ Value::Objects(_, array), _]) = arguments
    else {
        return wrong_arguments("fetchNext");
    };
    let deadline = deadline_after(arguments.get(1))?;
    loop {
        let (first, arrivals) = survey(value, array)?;
        require_outputs(&first, wanted.saturating_sub(1))?;
        let has_arrival = || Ok(!lock(&arrivals).is_empty() || first.has_reached(State::Finished)?);
        if !callbacks::wait_until(deadline, has_arrival)? {
            return Ok(Value::Cell(vec![Value::EMPTY; wanted.max(1)]).spread());
        }
        let Some(place) = lock(&arrivals).pop_front() else { continue };
        if let Some(future) = Handle::<Future>::targets_among(&array[place..=place]).pop()
            && !std::mem::replace(&mut future.progress().is_read, true)
        {
            let count = wanted.saturating_sub(1);
            let outputs =
                Value::Columns { rows: output_rows(&future)?, count, stacks: true }.spread();
            return require_outputs(&future, count)
                .map(|()| Value::Cell(vec![(place + 1).into(), outputs]).spread());
        }
    }
}
