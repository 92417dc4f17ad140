//! `RandStream`. A stream is a state for each of Octave's generators, keyed by seed, stream and
//! substream. If its type has an [`Engine`], that serves `rand` and `randn`.

use std::sync::{Arc, Mutex, MutexGuard};

use parhive_core::{ErrorId, Result, fail, lock};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::object::{Class, Object, Record, property_values, random_identity};
use parhive_interp::value::{Value, choose, option_pairs, wrong_arguments};

use super::engine::{Algorithm, Engine, Sequence};
use super::global;

pub const RAND_STREAM: Class = Class {
    name: "RandStream",
    properties: &["Type", "Seed", "NumStreams", "StreamIndex", "Substream", "NormalTransform"],
    aliases: &[("State", "State")],
    revive: Some(revive),
    ..Class::DEFAULT
};

/// Octave keeps a separate state for each of these.
const GENERATORS: [&str; 5] = ["rand", "randn", "rande", "randg", "randp"];
const STATE_WORDS: usize = 625;
/// How many of the `GENERATORS` an engine serves.
const WITH_ENGINE: usize = 2;
pub(super) const TYPES: [&str; 15] = [
    "mt19937ar",
    "twister",
    "dsfmt19937",
    "simdTwister",
    "mrg32k3a",
    "combRecursive",
    "mlfg6331_64",
    "multFibonacci",
    "philox4x32_10",
    "philox",
    "threefry4x64_20",
    "threefry",
    "mcg16807",
    "shr3cong",
    "swb2712",
];

#[derive(Clone)]
struct Stream {
    kind: &'static str,
    transform: &'static str,
    seed: u32,
    count: u32,
    index: u32,
    substream: u32,
    /// One state for each generator; empty at the start of the substream. For the global stream,
    /// Octave holds the live states.
    states: [Vec<f64>; GENERATORS.len()],
}

pub struct RandStream(Mutex<Stream>);

pub(super) fn read_state(generator: usize) -> Result<Vec<f64>> {
    let host = octave()?.host;
    match host.inspect(
        &host.invoke_builtin(&GENERATORS[generator].into(), &["state".into()], 1)?.item(0),
    )? {
        Value::Numbers(state) => Ok(state),
        other => other.invalid("Octave's random state", "numbers"),
    }
}

fn write_state(generator: usize, state: Vec<f64>) -> Result<()> {
    let arguments = ["state".into(), Value::Numbers(state)];
    octave()?.host.invoke_builtin(&GENERATORS[generator].into(), &arguments, 0).map(drop)
}

pub fn seed(value: &Value) -> Result<u32> {
    match value.number() {
        Some(seed) if seed.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(&seed) => {
            Ok(seed as u32)
        }
        None if value.text().is_some_and(|it| it.eq_ignore_ascii_case("shuffle")) => {
            Ok(random_identity() as u32)
        }
        _ => value.invalid("Seed", "a whole number from 0 to 2^32 - 1, or 'shuffle'"),
    }
}

impl Stream {
    fn new(kind: &'static str) -> Self {
        Self {
            kind,
            transform: if Algorithm::named(kind).is_some() { "Inversion" } else { "Ziggurat" },
            seed: 0,
            count: 1,
            index: 1,
            substream: 1,
            states: Default::default(),
        }
    }

    fn sequence(&self) -> Option<Sequence> {
        let Self { seed, index, substream, .. } = *self;
        Algorithm::named(self.kind).map(|algorithm| Sequence { algorithm, seed, index, substream })
    }

    fn state(&self, generator: usize) -> Vec<f64> {
        if !self.states[generator].is_empty() {
            return self.states[generator].clone();
        }
        let mut key = vec![self.seed, self.index, self.substream, generator as u32];
        // Where the twister stands in for an algorithm, each algorithm still has its own numbers.
        key.extend(Algorithm::named(self.kind).map(|algorithm| algorithm as u32));
        let sequence = self.sequence().filter(|_| generator < WITH_ENGINE);
        let engine = sequence.map(|sequence| Engine::new(sequence, generator == 1).to_words());
        key.into_iter().chain(engine.into_iter().flatten()).map(f64::from).collect()
    }

    /// Makes this stream's states those of Octave's generators.
    fn install(&self) -> Result<()> {
        (0..GENERATORS.len())
            .try_for_each(|generator| write_state(generator, self.state(generator)))
    }

    fn set(&mut self, property: &str, value: &Value) -> Result<()> {
        match property {
            "Seed" => {
                (self.seed, self.substream, self.states) = (seed(value)?, 1, Default::default())
            }
            "Substream" => {
                (self.substream, self.states) =
                    (value.as_integer(property, 1, i32::MAX)? as u32, Default::default());
            }
            "NumStreams" => self.count = value.as_integer(property, 1, i32::MAX)? as u32,
            "NormalTransform" => {
                self.transform = choose(
                    ErrorId::UnknownTransform,
                    &value.as_text(property)?,
                    &["Ziggurat", "Polar", "Inversion"],
                )?;
            }
            "State"
                if let Value::Numbers(all) = value
                    && let Some(states) = split_states(all) =>
            {
                self.states = states
            }
            "State" => return value.invalid(property, "the State of another RandStream"),
            _ => return RAND_STREAM.read_only(property),
        }
        Ok(())
    }
}

/// Splits a `State` property into the state of each generator.
fn split_states(mut all: &[f64]) -> Option<[Vec<f64>; GENERATORS.len()]> {
    let states = GENERATORS.map(|_| {
        let with_engine = all.get(..STATE_WORDS + Engine::WORDS);
        let length = with_engine.and_then(Engine::at_end_of).map_or(0, |_| Engine::WORDS);
        all.split_off(..STATE_WORDS + length).unwrap_or_default().to_vec()
    });
    (all.is_empty() && states.iter().all(|state| !state.is_empty())).then_some(states)
}

impl RandStream {
    pub(super) fn seeded(kind: &'static str, seed: u32) -> Arc<Self> {
        Self::of(Stream { seed, ..Stream::new(kind) })
    }

    pub(super) fn of_sequence(
        Sequence { algorithm, seed, index, substream }: Sequence,
    ) -> Arc<Self> {
        Self::of(Stream {
            seed,
            index,
            count: index,
            substream,
            ..Stream::new(algorithm.names()[1])
        })
    }

    /// `None` for a type that has no engine.
    pub(super) fn sequence(&self) -> Option<Sequence> {
        lock(&self.0).sequence()
    }

    /// Hands Octave's generators over from `old`, which keeps their states, to this stream.
    pub(super) fn take_over_from(&self, old: &Self) -> Result<()> {
        drop(old.current()?);
        lock(&self.0).install()
    }

    fn of(stream: Stream) -> Arc<Self> {
        Arc::new(Self(stream.into()))
    }

    /// Locks the stream. For the global one, it first reads the live states from Octave.
    fn current(&self) -> Result<MutexGuard<'_, Stream>> {
        let mut stream = lock(&self.0);
        for generator in (0..GENERATORS.len()).filter(|_| global::is(self)) {
            stream.states[generator] = read_state(generator)?;
        }
        Ok(stream)
    }

    fn change(&self, change: impl FnOnce(&mut Stream) -> Result<()>) -> Result<()> {
        let mut stream = self.current()?;
        change(&mut stream)?;
        if global::is(self) { stream.install() } else { Ok(()) }
    }

    /// Runs `work` with this stream's state in one of Octave's generators, and then restores
    /// Octave's.
    fn with_state<T>(&self, generator: usize, work: impl FnOnce() -> T) -> Result<T> {
        if global::is(self) {
            return Ok(work());
        }
        let (saved, own) = (read_state(generator)?, lock(&self.0).state(generator));
        write_state(generator, own)?;
        let result = work();
        lock(&self.0).states[generator] = read_state(generator)?;
        write_state(generator, saved).map(|()| result)
    }
}

/// A snapshot holds a state as text, because text of any length is read back, and long arrays are
/// not.
fn state_to_text(state: &[f64]) -> Value {
    state.iter().map(|&word| format!("{:x} ", word as u32)).collect::<String>().into()
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let mut stream =
        Stream::new(choose(ErrorId::UnknownType, &record.get("Type")?.as_text("Type")?, &TYPES)?);
    for property in ["Seed", "NumStreams", "Substream", "NormalTransform"] {
        stream.set(property, &record.get(property)?)?;
    }
    stream.index = record.get("StreamIndex")?.as_integer("StreamIndex", 1, i32::MAX)? as u32;
    for (generator, state) in GENERATORS.iter().zip(&mut stream.states) {
        let words = record.get(generator)?.text().unwrap_or_default();
        *state = words
            .split(' ')
            .flat_map(|word| u32::from_str_radix(word, 16))
            .map(f64::from)
            .collect();
    }
    Ok(RandStream::of(stream))
}

impl Object for RandStream {
    fn class(&self) -> &'static Class {
        &RAND_STREAM
    }

    fn get(&self, property: &str) -> Result<Value> {
        if property == "State" {
            let states = (0..GENERATORS.len())
                .map(|generator| self.with_state(generator, || read_state(generator))?);
            return Ok(Value::Column(
                Value::Numbers(states.collect::<Result<Vec<_>>>()?.concat()).into(),
            ));
        }
        let stream = lock(&self.0);
        Ok(match property {
            "Type" => stream.kind.into(),
            "Seed" => stream.seed.into(),
            "NumStreams" => stream.count.into(),
            "StreamIndex" => stream.index.into(),
            "Substream" => stream.substream.into(),
            _ => stream.transform.into(),
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        match property {
            "Seed" | "NumStreams" => RAND_STREAM.read_only(property),
            _ => self.change(|stream| stream.set(property, value)),
        }
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        let (mut values, stream) =
            (property_values(self, RAND_STREAM.properties)?, self.current()?);
        values.extend(
            GENERATORS
                .iter()
                .zip(&stream.states)
                .map(|(&name, state)| (name.into(), state_to_text(state))),
        );
        Ok(values)
    }
}

/// `RandStream(type, options...)`; with `is_create`, `RandStream.create(type, options...)`.
pub fn create(arguments: &[Value], is_create: bool) -> Result<Value> {
    // For `RandStream.create`, Octave first calls `RandStream` with no arguments.
    let Some((kind, options)) = arguments.split_first() else {
        return Ok(Value::Objects(&RAND_STREAM, Arc::default()));
    };
    const OPTIONS: [&str; 5] =
        ["Seed", "NormalTransform", "NumStreams", "StreamIndices", "CellOutput"];
    let mut defaults =
        Stream::new(choose(ErrorId::UnknownType, &kind.as_text("The type")?, &TYPES)?);
    let (mut indices, mut is_cell) = (None, false);
    for (name, value) in option_pairs(options)? {
        match (
            choose(ErrorId::UnknownOption, &name, &OPTIONS[..if is_create { 5 } else { 2 }])?,
            value,
        ) {
            ("StreamIndices", Value::Numbers(all)) => indices = Some(all.clone()),
            (name @ "StreamIndices", _) => return value.invalid(name, "numbers"),
            (name @ "CellOutput", _) => is_cell = value.as_flag(name)?,
            (name, _) => defaults.set(name, value)?,
        }
    }
    let stream = |index: f64| {
        let index =
            Value::from(index).as_integer("A stream's index", 1, defaults.count as i32)? as u32;
        Ok(RandStream::of(Stream { index, ..defaults.clone() }).into())
    };
    const MAX_STREAMS_AT_ONCE: u32 = 1_000_000;
    if indices.is_none() && defaults.count > MAX_STREAMS_AT_ONCE {
        fail!(
            ErrorId::Usage,
            "that is over {MAX_STREAMS_AT_ONCE} streams at once. Name some with StreamIndices."
        );
    }
    let indices = indices.unwrap_or_else(|| (1..=defaults.count).map(f64::from).collect());
    let all = Value::Cell(indices.into_iter().map(stream).collect::<Result<_>>()?);
    Ok(if is_cell { all } else { all.spread() })
}

pub(super) fn stream(value: &Value) -> Result<Arc<RandStream>> {
    value.object().map_or_else(|| value.invalid("The stream", "one RandStream"), Ok)
}

pub fn reset(value: &Value, new_seed: Option<&Value>) -> Result<()> {
    stream(value)?.change(|it| it.set("Seed", new_seed.unwrap_or(&it.seed.into())))
}

/// `rand(stream, ...)`, `randn(stream, ...)` and so on, which arrive as `draw(name, stream, ...)`.
pub fn draw(arguments: &[Value]) -> Result<Value> {
    let [name, from, rest @ ..] = arguments else { return wrong_arguments("RandStream") };
    // randi and randperm use the state of rand.
    let generator =
        GENERATORS.iter().position(|it| name.text().as_deref() == Some(it)).unwrap_or(0);
    let (host, picks) =
        (octave()?.host, (2..2 + rest.len()).map(ArgumentRef::whole).collect::<Vec<_>>());
    let sizes = [host.keep(ValueSource::Cell(&picks))?.spread()];
    let drawn = stream(from)?.with_state(generator, || host.invoke(name, &sizes, 1))??;
    Ok(drawn.map_err(|failure| failure.error)?.item(0))
}
