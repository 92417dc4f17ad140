//! What the public functions need from the Octave that they run in, beyond printing.

use std::path::PathBuf;
use std::sync::OnceLock;

use parhive_core::{Error, Result};

use crate::api::Encoded;
use crate::host::{Host, Installation};

/// An argument of the current call, or an item of one that is a cell array. Both count from 0.
#[derive(Clone, Copy)]
pub struct Pick {
    pub argument: usize,
    pub item: Option<usize>,
}

/// What to encode.
pub enum Source<'a> {
    Value(Pick),
    Text(&'a [u8]),
    /// A cell array of these.
    Cell(&'a [Pick]),
    /// A cell that holds a struct of the calling code's variables.
    Workspace,
    /// The settings and command-line functions, with the packages that a worker is to load.
    State(&'a [String]),
}

pub trait Interpreter: Host {
    fn encode(&self, source: Source) -> Result<Encoded>;
    /// The current folder is not among them.
    fn path(&self) -> Vec<PathBuf>;
    /// Where Octave is installed.
    fn prefix(&self) -> PathBuf;
}

pub(crate) struct Octave {
    pub host: &'static dyn Interpreter,
    pub installation: Installation,
}

static OCTAVE: OnceLock<Octave> = OnceLock::new();

pub fn settle_in(host: &'static dyn Interpreter, installation: Installation) {
    OCTAVE.get_or_init(|| Octave { host, installation });
}

pub(crate) fn octave() -> Result<&'static Octave> {
    let not_loaded = || Error::new("notLoaded", "the package is not loaded. Run: pkg load parhive");
    OCTAVE.get().ok_or_else(not_loaded)
}
