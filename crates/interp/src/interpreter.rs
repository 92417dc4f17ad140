//! What the public functions need from the Octave that they run in, beyond printing.

use std::path::PathBuf;
use std::sync::OnceLock;

use parhive_core::model::{Frame, TaskError};
use parhive_core::{Error, ErrorId, Result};
use parhive_transport::Payload;

use crate::host::{Host, Installation};
use crate::value::{Encoded, Value};

/// An argument of the current call, or an item of one that is a cell array. Both count from 0.
#[derive(Clone, Copy)]
pub struct Pick {
    pub argument: usize,
    pub item: Option<usize>,
}

impl Pick {
    pub fn whole(argument: usize) -> Self {
        Self { argument, item: None }
    }
}

/// What to encode, or to keep.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Value(Pick),
    Text(&'a [u8]),
    /// A cell array of that one text.
    TextInCell(&'a [u8]),
    /// What Rust holds.
    Held(&'a Value),
    /// A cell array of these.
    Cell(&'a [Pick]),
    /// A cell that holds a struct of the calling code's variables.
    Workspace,
    /// For a job: the settings and command-line functions, with the packages that a worker is to load.
    State(&'a [String]),
    /// For a pool: the settings and command-line functions.
    Settings,
    /// To keep: the globals and other state as they are now.
    SharedState,
    /// A function and its arguments, for a worker that is to see this [`Self::SharedState`]. What a
    /// set-up call changes stays on the worker.
    Call {
        parts: &'a Source<'a>,
        state: &'a Value,
        is_set_up: bool,
    },
    /// To a worker's question about the shared state.
    Answer(&'a [u8]),
}

pub trait Interpreter: Host {
    /// With the names and files in it that may be the user's code, if those are wanted.
    fn pack(&self, source: Source, wants_mentions: bool) -> Result<(Payload, Vec<Vec<u8>>)>;
    /// A [`Value::Kept`] of one or several arguments.
    fn keep(&self, source: Source) -> Result<Value>;
    /// The same for any value, which is made once.
    fn hold(&self, value: &Value) -> Result<Value>;
    /// What Rust can read of it, as if it were an argument.
    fn inspect(&self, value: &Value) -> Result<Value>;
    /// The same, with nothing but the kind of what is not small.
    fn outline(&self, value: &Value) -> Result<Value>;
    /// Calls the user's function. Gives a cell array of its outputs, or its error.
    fn invoke(
        &self,
        function: &Value,
        arguments: &[Value],
        outputs: u32,
    ) -> Result<std::result::Result<Value, TaskError>>;
    /// The same for one output and no arguments. What it sets up on a worker is that worker's own.
    fn invoke_set_up(&self, function: &Value) -> Result<std::result::Result<Value, TaskError>>;
    /// Calls Octave's own function of this name, whatever hides it, with warnings off.
    fn invoke_builtin(&self, name: &Value, arguments: &[Value], outputs: u32) -> Result<Value>;
    /// Folders, with colons between them.
    fn path_text(&self) -> Vec<u8>;
    /// Where Octave is installed.
    fn prefix(&self) -> PathBuf;

    fn encode(&self, source: Source) -> Result<Encoded> {
        let (payload, mentions) = self.pack(source, true)?;
        Ok(Encoded { bytes: payload.into_view().map_err(Payload::no_room)?.into(), mentions })
    }
}

pub struct Octave {
    pub host: &'static dyn Interpreter,
    pub installation: Installation,
    /// The environment variables when the package was loaded.
    pub first_variables: Vec<u8>,
}

static OCTAVE: OnceLock<Octave> = OnceLock::new();

pub fn settle_in(host: &'static dyn Interpreter, installation: Installation) {
    OCTAVE.get_or_init(|| Octave {
        host,
        installation,
        first_variables: parhive_worker::own_variables(),
    });
}

pub fn octave() -> Result<&'static Octave> {
    let not_loaded =
        || Error::new(ErrorId::NotLoaded, "the package is not loaded. Run: pkg load parhive");
    OCTAVE.get().ok_or_else(not_loaded)
}

/// Where the error arose, as in " (at sweep.m:12)".
pub fn origin(failure: &TaskError) -> String {
    let place = |frame: &Frame| {
        let file = String::from_utf8_lossy(frame.file.rsplit(|&byte| byte == b'/').next()?);
        (frame.line > 0).then(|| {
            format!(" (at {}:{})", if file.is_empty() { &frame.name } else { &*file }, frame.line)
        })
    };
    failure.stack.iter().find_map(place).unwrap_or_default()
}
