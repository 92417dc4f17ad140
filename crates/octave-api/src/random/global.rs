//! The global stream, which serves calls that name none; and `rng` with MATLAB's generators.

use std::sync::{Arc, Mutex};

use parhive_core::{Result, lock};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::value::Value;

use super::engine::{Algorithm, Engine, Sequence};
use super::stream::{RandStream, TYPES, read_state, seed, stream};

static GLOBAL: Mutex<Option<Arc<RandStream>>> = Mutex::new(None);

pub(super) fn is(stream: &RandStream) -> bool {
    lock(&GLOBAL).as_ref().is_some_and(|global| std::ptr::eq(&**global, stream))
}

/// What serves `rand` now, unless that is Octave's own generator.
fn live_sequence() -> Result<Option<Sequence>> {
    Ok(Engine::at_end_of(&read_state(0)?).map(|engine| engine.sequence))
}

pub fn global_stream() -> Result<Arc<RandStream>> {
    let (live, mut global) = (live_sequence()?, lock(&GLOBAL));
    // The program may have changed the generator since, as by restoring a state.
    global.take_if(|stream| stream.sequence() != live);
    let of_live = || live.map_or_else(|| RandStream::seeded(TYPES[0], 0), RandStream::of_sequence);
    Ok(global.get_or_insert_with(of_live).clone())
}

fn replace(new: Arc<RandStream>) -> Result<Arc<RandStream>> {
    let old = global_stream()?;
    new.take_over_from(&old)?;
    *lock(&GLOBAL) = Some(new);
    Ok(old)
}

/// Returns the previous global stream.
pub fn set_global_stream(value: &Value) -> Result<Value> {
    replace(stream(value)?).map(Value::from)
}

/// The type that `name` stands for, if Octave's `rng` refuses that name.
fn matlabs_type(name: &Value) -> Option<&'static str> {
    let name = name.text()?;
    let name = if name.eq_ignore_ascii_case("v4") { "mcg16807" } else { &name };
    TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(name) && *kind != "twister")
}

fn call(function: &Value, arguments: &[Value], outputs: u32) -> Result<Value> {
    let returned = octave()?.host.invoke(function, arguments, outputs)?;
    Ok(returned.map_err(|failure| failure.error)?.item(0))
}

fn with_field(settings: Value, name: &str, value: Value) -> Result<Value> {
    call(&"setfield".into(), &[settings, name.into(), value], 1)
}

/// The override of `rng`. The call's first argument is Octave's own function, and `arguments` begin
/// with its third. Returns the outputs in a cell array, or `[]` if Octave's own can do all.
pub fn rng(outputs: &Value, arguments: &[Value]) -> Result<Value> {
    let host = octave()?.host;
    let keep = |argument| host.keep(ValueSource::Argument(ArgumentRef::whole(argument)));
    let (stock, live) = (keep(0)?, live_sequence()?);
    let is_seed = |value: &Value| seed(value).is_ok();
    let seeding = match (arguments, live) {
        ([value, name], _) if let Some(kind) = matlabs_type(name) => Some((kind, seed(value)?)),
        ([name], _) if let Some(kind) = matlabs_type(name) => Some((kind, 0)),
        // As in MATLAB, a seed alone keeps the generator.
        ([value], Some(live)) if is_seed(value) => Some((live.algorithm.names()[1], seed(value)?)),
        _ => None,
    };
    let restored = match arguments {
        [Value::Other(_)] => Some(keep(2)?).filter(has_engine_type),
        _ => None,
    };
    if live.is_none() && seeding.is_none() && restored.is_none() {
        return Ok(Value::EMPTY);
    }
    let mut before = call(&stock, &[], 1)?;
    if let Some(Sequence { algorithm, seed, .. }) = live {
        before = with_field(before, "Type", algorithm.names()[0].into())?;
        before = with_field(before, "Seed", seed.into())?;
    }
    match (seeding, restored) {
        (Some((kind, seed)), _) => _ = replace(RandStream::seeded(kind, seed))?,
        // The states hold their engines, so Octave's own function can restore them.
        (_, Some(saved)) => _ = call(&stock, &[with_field(saved, "Type", "twister".into())?], 0)?,
        _ if arguments.is_empty() => {}
        _ => _ = call(&stock, &(2..2 + arguments.len()).map(keep).collect::<Result<Vec<_>>>()?, 0)?,
    }
    let wants_state = arguments.is_empty() || outputs.number() != Some(0.0);
    Ok(Value::Cell(wants_state.then_some(before).into_iter().collect()))
}

fn has_engine_type(saved: &Value) -> bool {
    let outline = octave().and_then(|octave| octave.host.outline(saved));
    let Ok(Value::Struct(fields)) = outline else { return false };
    let kind = fields.iter().find(|(name, _)| name == "Type").and_then(|(_, kind)| kind.text());
    kind.is_some_and(|kind| Algorithm::named(&kind).is_some())
}
