//! The running Octave, as the other crates see it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parhive_client::Host;
use parhive_client::api::Encoded;
use parhive_client::attachments::words;
use parhive_client::interpreter::{Interpreter, Pick, Source};
use parhive_core::{Error, Result};
use parhive_parfor::workspace::{Function, Shape, Variable, Workspace};
use parhive_store::files::as_path;
use parhive_wire::PayloadView;

use crate::payload::Writer;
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
    bytes: PayloadView,
    mentions: BTreeSet<Vec<u8>>,
}

impl Encoding {
    pub fn take_bytes(&mut self, from: &mut Writer) -> Outcome<()> {
        self.bytes = from.take()?.into_view()?;
        Ok(())
    }

    pub fn mention_words(&mut self, text: &[u8]) {
        self.mentions.extend(words(text).map(Vec::from));
    }

    pub fn mention_file(&mut self, path: &[u8]) {
        self.mentions.extend(path.starts_with(b"/").then(|| path.into()));
    }
}

impl Interpreter for Octave {
    fn encode(&self, source: Source) -> Result<Encoded> {
        use ffi::SourceKind as Kind;
        let pick =
            |it: &Pick| ffi::Pick { argument: it.argument, item: it.item.map_or(-1, |k| k as i64) };
        let of = |kind| ffi::Source { kind, picks: vec![], text: vec![], packages: vec![] };
        let source = match source {
            Source::Value(one) => ffi::Source { picks: vec![pick(&one)], ..of(Kind::Value) },
            Source::Text(text) => ffi::Source { text: text.into(), ..of(Kind::Text) },
            Source::Cell(all) => {
                ffi::Source { picks: all.iter().map(pick).collect(), ..of(Kind::Cell) }
            }
            Source::Workspace => of(Kind::Workspace),
            Source::State(packages) => ffi::Source { packages: packages.into(), ..of(Kind::State) },
        };
        let mut encoding = Encoding::default();
        match ffi::encode(&source, &mut encoding) {
            true => Ok(Encoded {
                bytes: encoding.bytes.into(),
                mentions: encoding.mentions.into_iter().collect(),
            }),
            // The true cause is thrown once Rust has returned.
            false => Err(Error::interrupted()),
        }
    }

    fn path(&self) -> Vec<PathBuf> {
        let all = ffi::load_path();
        all.split(|&byte| byte == b':')
            .filter(|it| it.starts_with(b"/"))
            .map(|it| as_path(it).into())
            .collect()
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
