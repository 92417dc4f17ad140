//! Checks of arguments and options that several functions share.

use std::time::{Duration, Instant};

use parhive_core::model::State;
use parhive_core::{ErrorId, Result};
use parhive_interp::value::{Value, choose, wrong_arguments};

pub const MAX_OUTPUTS: i32 = 10_000;

/// The states that `wait` accepts.
const STATES: [State; 3] = [State::Queued, State::Running, State::Finished];

/// Name-value pairs, in the order given.
pub type Options<'a> = Vec<(String, &'a Value)>;

/// Removes the options that have one of `names`, and returns the value of the last.
pub fn take_option<'a>(options: &mut Options<'a>, names: &[&str]) -> Option<&'a Value> {
    options
        .extract_if(.., |(name, _)| choose(ErrorId::UnknownOption, name, names).is_ok())
        .last()
        .map(|it| it.1)
}

pub fn output_count(count: &Value) -> Result<u32> {
    count.as_integer("The number of outputs", 0, MAX_OUTPUTS).map(|count| count as u32)
}

pub fn require_function(function: &Value) -> Result<()> {
    match function {
        Value::Function(_) => Ok(()),
        Value::Text(name) if !name.is_empty() => Ok(()),
        _ => function.invalid("The function", "a function handle or a function's name"),
    }
}

/// Reads a `Timeout` property. `None` stands for `Inf`.
pub fn time_limit(value: &Value) -> Result<Option<f64>> {
    match value.number() {
        Some(seconds) if seconds > 0.0 => Ok(Some(seconds).filter(|it| it.is_finite())),
        _ => value.invalid("Timeout", "a positive number of seconds, or Inf"),
    }
}

/// `None` for no timeout, or an infinite one.
pub fn deadline_after(seconds: Option<&Value>) -> Result<Option<Instant>> {
    let Some(given) = seconds else { return Ok(None) };
    let Some(seconds @ 0.0..) = given.number() else {
        return given.invalid("The timeout", "a number of seconds from 0, or Inf");
    };
    Ok(Duration::try_from_secs_f64(seconds).ok().and_then(|time| Instant::now().checked_add(time)))
}

/// Parses the `[state], [seconds]` arguments of `wait`.
pub fn state_and_timeout(arguments: &[Value]) -> Result<(State, Option<Instant>)> {
    let (state, seconds) = match arguments {
        [] => (None, None),
        [seconds @ Value::Numbers(_)] => (None, Some(seconds)),
        [state] => (Some(state), None),
        [state, seconds] => (Some(state), Some(seconds)),
        _ => return wrong_arguments("wait"),
    };
    let name = state
        .map(|it| {
            choose(ErrorId::UnknownState, &it.as_text("The state")?, &STATES.map(State::name))
        })
        .transpose()?;
    let state = STATES.into_iter().find(|state| Some(state.name()) == name);
    Ok((state.unwrap_or(State::Finished), deadline_after(seconds)?))
}
