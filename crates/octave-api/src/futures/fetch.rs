//! `fetchOutputs` and `fetchNext` for futures.

use std::sync::Arc;

use parhive_core::model::State;
use parhive_core::{Error, ErrorId, Result, fail, lock, units};
use parhive_interp::interpreter::error_location;
use parhive_interp::object::ObjectArray;
use parhive_interp::value::{Value, choose, option_pairs, wrong_arguments};
use parhive_pool::callbacks;
use parhive_pool::future::{Arrivals, Future, Watcher};

use super::future::{failure, futures};
use crate::common::arguments::deadline_after;
use crate::common::handle::Handle;

/// The future's outputs, or its error with the identifier that its function raised.
fn output_rows(future: &Future) -> Result<Vec<Value>> {
    let Some(failure) = failure(future) else { return Ok(future.progress().rows.clone()) };
    let message =
        format!("future {} failed{}: {}", future.id, error_location(&failure), failure.error);
    Err(match failure.error.id {
        id if id.is_empty() => Error::new(ErrorId::FutureFailed, message),
        id => Error { id, message },
    })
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
    for (name, value) in option_pairs(options)? {
        stacks = value.as_flag(choose(ErrorId::UnknownOption, &name, &["UniformOutput"])?)?;
    }
    let (all, mut rows) = (futures("fetchOutputs", array)?, Vec::new());
    for future in &all {
        future.require_available().and_then(|()| require_outputs(future, wanted))?;
    }
    for future in &all {
        future.wait(State::Finished, None)?;
        future.progress().is_read = true;
        rows.append(&mut output_rows(future)?);
    }
    let count = wanted.max(all.iter().all(|future| future.outputs > 0).into());
    Ok(Value::Columns { rows, count, stacks }.spread())
}

/// What `fetchNext` caches with an array, so that a call's time does not grow with the array's
/// length.
struct Unread {
    arrivals: Arc<Arrivals>,
    /// All futures before this index have been read.
    first: usize,
}

impl Unread {
    fn of(futures: &[Arc<Future>]) -> Result<Self> {
        futures.iter().try_for_each(|future| future.require_available())?;
        let arrivals = Arc::new(Arrivals::default());
        let watch = |(index, future): (usize, &Arc<Future>)| {
            future
                .watch(Watcher::Array(Arc::downgrade(&arrivals), index))
                .map(|(order, _)| (order, index))
        };
        let mut earlier: Vec<_> = futures.iter().enumerate().filter_map(watch).collect();
        earlier.sort();
        earlier.into_iter().rev().for_each(|(_, index)| lock(&arrivals).push_front(index));
        Ok(Self { arrivals, first: 0 })
    }
}

/// The first unread future, and the queue of the indices of finished futures.
fn first_unread(value: &Value, array: &ObjectArray) -> Result<(Arc<Future>, Arc<Arrivals>)> {
    let mut memo = lock(&array.cache);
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
        let (first, arrivals) = first_unread(value, array)?;
        require_outputs(&first, wanted.saturating_sub(1))?;
        let has_arrival = || Ok(!lock(&arrivals).is_empty() || first.has_reached(State::Finished)?);
        if !callbacks::wait_until(deadline, has_arrival)? {
            return Ok(Value::Cell(vec![Value::EMPTY; wanted.max(1)]).spread());
        }
        let Some(index) = lock(&arrivals).pop_front() else { continue };
        if let Some(future) = Handle::<Future>::targets_among(&array[index..=index]).pop()
            && !std::mem::replace(&mut future.progress().is_read, true)
        {
            let count = wanted.saturating_sub(1);
            let outputs =
                Value::Columns { rows: output_rows(&future)?, count, stacks: true }.spread();
            return require_outputs(&future, count)
                .map(|()| Value::Cell(vec![(index + 1).into(), outputs]).spread());
        }
    }
}
