//! `labSend`, `gop` and the other functions for messages between workers. Their newer names, such
//! as `spmdSend`, arrive here under the classic ones.

use parhive_core::{ErrorId, Result, units};
use parhive_interp::interpreter::{ArgumentRef, Interpreter, ValueSource, octave};
use parhive_interp::value::{Value, wrong_arguments};
use parhive_spmd::collectives::{self, Operation};
use parhive_spmd::{Received, Team};
use parhive_transport::{MIN_LASTING_MAPPING, Payload, QueuedPayload};

pub const FUNCTIONS: [&str; 11] = [
    "labindex",
    "numlabs",
    "labSend",
    "labReceive",
    "labSendReceive",
    "labProbe",
    "labBarrier",
    "labBroadcast",
    "gop",
    "gplus",
    "gcat",
];

/// This worker's team, and the Octave that has made the call.
struct Caller {
    team: Team,
    host: &'static dyn Interpreter,
}

fn tag(given: Option<&Value>) -> Result<Option<u32>> {
    given.map(|it| it.as_integer("The tag", 0, i32::MAX).map(|tag| tag as u32)).transpose()
}

/// A large value's arrays are used in place. A small value is copied out, since a program may keep
/// any number of those.
fn unpack(packed: QueuedPayload) -> Result<Value> {
    let view = packed.into_view().map_err(Payload::transfer_error)?;
    Ok(if view.len() < MIN_LASTING_MAPPING {
        Value::from_view(view)
    } else {
        Value::Borrowed(Value::from_view(view).into())
    })
}

/// The first value, or all of them if several outputs are wanted.
fn as_outputs(mut values: Vec<Value>, outputs: usize) -> Option<Value> {
    Some(if outputs > 1 { Value::Cell(values).spread() } else { values.swap_remove(0) })
}

impl Caller {
    fn is_interrupted(&self) -> impl Fn() -> bool {
        || self.host.interrupted()
    }

    fn rank(&self, what: &str, given: &Value) -> Result<u32> {
        let valid = |_| {
            given.invalid(
                what,
                format_args!(
                    "the number of one of this block's {}",
                    units::count(self.team.size, "worker")
                ),
            )
        };
        given.as_integer(what, 1, self.team.size as i32).or_else(valid).map(|it| it as u32 - 1)
    }

    /// `None` for any worker.
    fn source(&self, given: Option<&Value>) -> Result<Option<u32>> {
        let given =
            given.filter(|it| !it.text().is_some_and(|it| it.trim().eq_ignore_ascii_case("any")));
        given.map(|it| self.rank("The source", it)).transpose()
    }

    fn pack(&self, argument: usize) -> Result<Payload> {
        Ok(self.host.pack(ValueSource::Argument(ArgumentRef::whole(argument)), false)?.0)
    }

    /// `data` and `to` are the indices of the arguments that hold the value and the receivers.
    fn send(
        &self,
        arguments: &[Value],
        (data, to): (usize, usize),
        tag: Option<u32>,
    ) -> Result<()> {
        let listed = match &arguments[to] {
            // Only small arguments are passed to Rust, so a long list must be fetched.
            Value::Other(_) => self
                .host
                .inspect(&self.host.keep(ValueSource::Argument(ArgumentRef::whole(to)))?)?,
            listed => listed.clone(),
        };
        let receivers = match listed {
            Value::Numbers(all) => all.into_iter().map(Value::from).collect(),
            other => vec![other],
        };
        let receivers = receivers
            .iter()
            .map(|it| self.rank("The destination", it))
            .collect::<Result<Vec<_>>>()?;
        let value = if receivers.is_empty() { Payload::default() } else { self.pack(data)? };
        receivers
            .into_iter()
            .try_for_each(|to| self.team.send(to, tag.unwrap_or(0), &value, &self.is_interrupted()))
    }

    fn receive(
        &self,
        source: Option<u32>,
        tag: Option<u32>,
        outputs: usize,
    ) -> Result<Option<Value>> {
        let Received { value, from, tag } =
            self.team.receive(source, tag, &self.is_interrupted())?;
        Ok(as_outputs(vec![unpack(value)?, (from + 1).into(), tag.into()], outputs))
    }

    fn broadcast(&self, root: &Value, has_data: bool) -> Result<Value> {
        let root = self.rank("The source", root)?;
        let value = match root == self.team.rank {
            true if has_data => self.pack(1)?,
            true => parhive_core::fail!(
                ErrorId::Usage,
                "worker {} is the source of this broadcast, and gives no data. Pass it as the second argument.",
                root + 1
            ),
            false => Payload::default(),
        };
        match collectives::broadcast(&self.team, root, &value, &self.is_interrupted())? {
            Some(received) => unpack(received),
            None => self.host.keep(ValueSource::Argument(ArgumentRef::whole(1))),
        }
    }

    /// `data` is the index of the argument that holds this worker's operand.
    fn reduce(&self, function: Combiner, data: usize, target: Option<&Value>) -> Result<Value> {
        let target =
            target.filter(|it| !it.is_empty()).map(|it| self.rank("The target", it)).transpose()?;
        let own = self.host.keep(ValueSource::Argument(ArgumentRef::whole(data)))?;
        Ok(collectives::reduce(&self.team, &function, own, target, &self.is_interrupted())?
            .unwrap_or(Value::EMPTY))
    }
}

/// The Octave function that combines two operands of a reduction.
struct Combiner {
    host: &'static dyn Interpreter,
    name: String,
    callee: Value,
    /// Passed before the two operands, as `cat` takes its dimension.
    first_argument: Option<Value>,
}

impl Operation for Combiner {
    type Value = Value;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn pack(&self, value: &Value) -> Result<Payload> {
        Ok(self.host.pack(ValueSource::Held(value), false)?.0)
    }

    fn unpack(&self, packed: QueuedPayload) -> Result<Value> {
        unpack(packed)
    }

    fn combine(&self, left: Value, right: Value) -> Result<Value> {
        let arguments: Vec<_> = self.first_argument.iter().cloned().chain([left, right]).collect();
        Ok(self.host.invoke(&self.callee, &arguments, 1)?.map_err(|it| it.error)?.item(0))
    }
}

pub fn call(function: &str, arguments: &[Value], outputs: usize) -> Result<Option<Value>> {
    let (caller, argument) =
        (Caller { team: Team::current(), host: octave()?.host }, |index| arguments.get(index));
    let combiner = |name: String, callee, first_argument| Combiner {
        host: caller.host,
        name,
        callee,
        first_argument,
    };
    match (function, arguments.len()) {
        ("labindex", 0) => Ok(Some((caller.team.rank + 1).into())),
        ("numlabs", 0) => Ok(Some(caller.team.size.into())),
        ("labSend", 2 | 3) => caller.send(arguments, (0, 1), tag(argument(2))?).map(|()| None),
        ("labReceive", ..=2) => {
            caller.receive(caller.source(argument(0))?, tag(argument(1))?, outputs)
        }
        ("labSendReceive", 3 | 4) => {
            let (from, tag) =
                (argument(1).filter(|it| !it.is_empty()), tag(argument(3))?.or(Some(0)));
            let source = caller.source(from)?;
            caller.send(arguments, (2, 0), tag)?;
            if from.is_some() { caller.receive(source, tag, 1) } else { Ok(Some(Value::EMPTY)) }
        }
        ("labProbe", ..=2) => {
            let found = caller.team.probe(
                caller.source(argument(0))?,
                tag(argument(1))?,
                &caller.is_interrupted(),
            )?;
            let [from, tag] =
                found.map_or([Value::EMPTY; 2], |(from, tag)| [(from + 1).into(), tag.into()]);
            Ok(as_outputs(vec![found.is_some().into(), from, tag], outputs))
        }
        ("labBarrier", 0) => {
            collectives::barrier(&caller.team, &caller.is_interrupted()).map(|()| None)
        }
        ("labBroadcast", count @ (1 | 2)) => caller.broadcast(&arguments[0], count == 2).map(Some),
        ("gplus", 1 | 2) => {
            caller.reduce(combiner("plus".into(), "plus".into(), None), 0, argument(1)).map(Some)
        }
        ("gcat", 1..=3) => {
            let along = argument(1)
                .filter(|it| !it.is_empty())
                .map_or(Ok(2), |it| it.as_integer("The dimension", 1, i32::MAX))?;
            let cat = combiner(
                format!("cat along dimension {along}"),
                "cat".into(),
                Some(f64::from(along).into()),
            );
            caller.reduce(cat, 0, argument(2)).map(Some)
        }
        ("gop", 2 | 3) => {
            let name = match &arguments[0] {
                // Octave's versions print these differently, and all workers must give the same
                // name.
                Value::Function(text) if text.starts_with("@(") => "an anonymous function".into(),
                Value::Function(text) => text.trim_start_matches('@').into(),
                other => other
                    .text()
                    .map_or_else(|| other.invalid("The first argument", "a function"), Ok)?,
            };
            let callee = caller.host.keep(ValueSource::Argument(ArgumentRef::whole(0)))?;
            caller.reduce(combiner(name, callee, None), 1, argument(2)).map(Some)
        }
        _ => wrong_arguments(function),
    }
}
