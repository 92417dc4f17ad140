//! The running Octave, as the other crates see it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parhive_core::model::TaskError;
use parhive_core::{Error, Result};
use parhive_interp::host::Host;
use parhive_interp::interpreter::{Interpreter, Pick, Source};
use parhive_interp::kept::Kept;
use parhive_interp::value::Value;
use parhive_parfor::workspace::{Function, Shape, Variable, Workspace};
use parhive_shipping::words;
use parhive_store::files::as_path;
use parhive_transport::Payload;

use crate::api::{export, import};
use crate::payload::Writer;
use crate::place::task_error;
use crate::{Outcome, ffi};

pub struct Octave;

impl Host for Octave {
    fn interrupted(&self) -> bool {
        ffi::interrupted()
    }

    fn print(&self, is_stderr: bool, text: &[u8]) {
        ffi::print(is_stderr, text);
    }

    fn warn(&self, warning: Error) {
        ffi::warn(&warning.id, &warning.message);
    }
}

#[derive(Default)]
pub struct Encoding {
    payload: Payload,
    mentions: BTreeSet<Vec<u8>>,
}

pub fn new_encoding() -> Box<Encoding> {
    Box::default()
}

impl Encoding {
    pub fn take(&mut self) -> (Payload, Vec<Vec<u8>>) {
        let Self { payload, mentions } = std::mem::take(self);
        (payload, mentions.into_iter().collect())
    }

    pub fn take_bytes(&mut self, from: &mut Writer) -> Outcome<()> {
        self.payload = from.take()?;
        Ok(())
    }

    pub fn mention_words(&mut self, text: &[u8]) {
        self.mentions.extend(words(text).map(Vec::from));
    }

    pub fn mention_all(&mut self, of: &Self) {
        self.mentions.extend(of.mentions.iter().cloned());
    }

    pub fn mention_file(&mut self, path: &[u8]) {
        self.mentions.extend(path.starts_with(b"/").then(|| path.into()));
    }
}

fn spell(source: Source) -> ffi::Source {
    use ffi::SourceKind as Kind;
    let pick =
        |it: &Pick| ffi::Pick { argument: it.argument, item: it.item.map_or(-1, |k| k as i64) };
    let of = |kind| ffi::Source {
        kind,
        picks: vec![],
        text: vec![],
        packages: vec![],
        held: vec![],
        state: 0,
        is_set_up: false,
    };
    match source {
        Source::Value(one) => ffi::Source { picks: vec![pick(&one)], ..of(Kind::Value) },
        Source::Text(text) => ffi::Source { text: text.into(), ..of(Kind::Text) },
        Source::TextInCell(text) => ffi::Source { text: text.into(), ..of(Kind::TextInCell) },
        Source::Cell(all) => {
            ffi::Source { picks: all.iter().map(pick).collect(), ..of(Kind::Cell) }
        }
        Source::Held(value) => ffi::Source { held: vec![export(value.clone())], ..of(Kind::Held) },
        Source::Workspace => of(Kind::Workspace),
        Source::State(packages) => ffi::Source { packages: packages.into(), ..of(Kind::State) },
        Source::Settings => of(Kind::Settings),
        Source::SharedState => of(Kind::SharedState),
        Source::Call { parts, state, is_set_up } => {
            let state = if let Value::Kept(kept) = state { kept.0 } else { 0 };
            ffi::Source { state, is_set_up, ..spell(*parts) }
        }
        Source::Answer(question) => ffi::Source { text: question.into(), ..of(Kind::Answer) },
    }
}

/// The true cause of a failure is thrown once Rust has returned.
pub fn checked(has_succeeded: bool) -> Result<()> {
    if has_succeeded { Ok(()) } else { Err(Error::interrupted()) }
}

fn kept(number: u64) -> Result<Value> {
    checked(number != 0).map(|()| Value::Kept(Kept(number).into()))
}

fn outcome_of(
    call: impl FnOnce(&mut ffi::Raised) -> u64,
) -> Result<std::result::Result<Value, TaskError>> {
    let mut raised = ffi::Raised::default();
    match call(&mut raised) {
        0 if !Octave.interrupted() => Ok(Err(task_error(&raised))),
        number => kept(number).map(Ok),
    }
}

fn read(value: &Value, in_outline: bool) -> Result<Value> {
    let mut read = export(Value::EMPTY);
    checked(ffi::inspect(&export(value.clone()), in_outline, &mut read))?;
    import(&read)
}

impl Interpreter for Octave {
    fn pack(&self, source: Source, wants_mentions: bool) -> Result<(Payload, Vec<Vec<u8>>)> {
        let mut encoding = Encoding::default();
        checked(ffi::encode(&spell(source), wants_mentions, &mut encoding))
            .map(|()| encoding.take())
    }

    fn keep(&self, source: Source) -> Result<Value> {
        kept(ffi::keep_arguments(&spell(source)))
    }

    fn hold(&self, value: &Value) -> Result<Value> {
        kept(ffi::keep_value(&export(value.clone())))
    }

    fn inspect(&self, value: &Value) -> Result<Value> {
        read(value, false)
    }

    fn outline(&self, value: &Value) -> Result<Value> {
        read(value, true)
    }

    fn invoke(
        &self,
        function: &Value,
        arguments: &[Value],
        outputs: u32,
    ) -> Result<std::result::Result<Value, TaskError>> {
        let (function, arguments) =
            (export(function.clone()), export(Value::Cell(arguments.into())));
        outcome_of(|raised| ffi::invoke(&function, &arguments, outputs as i32, raised))
    }

    fn invoke_set_up(&self, function: &Value) -> Result<std::result::Result<Value, TaskError>> {
        outcome_of(|raised| ffi::invoke_set_up(&export(function.clone()), raised))
    }

    fn invoke_builtin(&self, name: &Value, arguments: &[Value], outputs: u32) -> Result<Value> {
        let (name, arguments) = (export(name.clone()), export(Value::Cell(arguments.into())));
        kept(ffi::invoke_builtin(&name, &arguments, outputs as i32))
    }

    fn path_text(&self) -> Vec<u8> {
        ffi::load_path()
    }

    fn prefix(&self) -> PathBuf {
        as_path(&ffi::octave_prefix()).into()
    }
}

impl Workspace for Octave {
    fn variable(&self, name: &str) -> Option<Variable> {
        let facts = ffi::variable_facts(name);
        let shape = match facts.shape {
            ffi::Shape::Array => Shape::Array,
            ffi::Shape::HandleObject => Shape::HandleObject,
            ffi::Shape::Opaque => Shape::Opaque,
            _ => return None,
        };
        Some(Variable {
            shape,
            global: facts.global,
            scalar: facts.is_scalar.then_some(facts.scalar),
        })
    }

    fn function(&self, name: &str) -> Function {
        match ffi::function_kind(name) {
            ffi::FunctionKind::BuiltIn => Function::BuiltIn,
            ffi::FunctionKind::Script => Function::Script,
            _ => Function::Other,
        }
    }

    fn byte_size(&self, variable: &str) -> u64 {
        ffi::variable_bytes(variable)
    }

    fn holds_handle(&self, variable: &str) -> bool {
        ffi::variable_holds_handle(variable)
    }

    fn is_open_file(&self, identifier: f64) -> bool {
        ffi::is_open_file(identifier)
    }
}
