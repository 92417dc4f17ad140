//! The properties that hold a user's callback, such as `FinishedFcn`. They last until Octave exits.

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, error_location, octave};
use parhive_interp::value::Value;
use parhive_pool::{deferred, watchers};

use super::arguments::require_function;

pub const PROPERTIES: [&str; 5] =
    ["QueuedFcn", "RunningFcn", "FinishedFcn", "KeyUpdatedFcn", "KeyRemovedFcn"];

/// Keeps this argument of the current call: a function, or a cell array that begins with one.
pub fn keep(given: &Value, argument: usize) -> Result<Value> {
    let Some(function) = given.items().first() else { return Ok(Value::EMPTY) };
    require_function(function)?;
    octave()?.host.keep(ValueSource::Argument(ArgumentRef::whole(argument)))
}

/// Runs `callback` with the next callbacks. The rest of a cell array follows the two arguments.
pub fn defer(property: &'static str, callback: Value, arguments: [Value; 2]) {
    deferred::push(move || {
        let (host, mut arguments) = (octave()?.host, Vec::from(arguments));
        let function = match host.outline(&callback)? {
            Value::Cell(items) => {
                arguments.extend((1..items.len()).map(|index| callback.item(index)));
                callback.item(0)
            }
            _ => callback,
        };
        if let Err(failure) = host.invoke(&function, &arguments, 0)? {
            let message =
                format!("a {property} failed{}: {}", error_location(&failure), failure.error);
            host.warn(Error::new(ErrorId::JobCallbackFailed, message));
        }
        Ok(())
    });
}

/// Calls `poll` now and then, until it returns false or its job is gone. Then it calls `end`.
pub fn watch_job(
    mut poll: impl FnMut() -> Result<bool> + Send + 'static,
    mut end: impl FnMut() + Send + 'static,
) {
    watchers::add(move || {
        match poll() {
            Ok(true) => return Ok(true),
            Err(error) if error.is(ErrorId::Interrupted) => return Err(error),
            Err(error) if parhive_jobs::is_unreachable(&error) => return Ok(true),
            Err(error) if !error.is(ErrorId::JobNotFound) => {
                let message = format!("a job's callbacks will not run, since {error}");
                deferred::warn(Error::new(ErrorId::JobCallbackFailed, message));
            }
            _ => {}
        }
        end();
        Ok(false)
    });
}
