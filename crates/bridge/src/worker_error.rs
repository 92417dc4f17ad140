//! An error that the user's code has raised in Octave.

use parhive_core::Error;
use parhive_core::model::{Frame, TaskError};

use crate::paths::client_path;

#[cxx::bridge(namespace = "parhive::ffi")]
pub mod ffi {
    #[derive(Default)]
    struct OctaveError {
        id: String,
        message: String,
        stack: Vec<Frame>,
    }

    struct Frame {
        file: Vec<u8>,
        name: String,
        line: i32,
        column: i32,
    }
}

/// An error's message can hold any amount of data, and is kept in every listing of its task.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Converts the error. The result's stack names the client's files, not their copies.
pub fn task_error(ffi::OctaveError { id, message, stack }: &ffi::OctaveError) -> TaskError {
    let frame = |ffi::Frame { file, name, line, column }: &ffi::Frame| Frame {
        file: client_path(file),
        name: name.clone(),
        line: *line,
        column: *column,
    };
    let mut message = message.clone();
    if message.len() > MAX_MESSAGE_BYTES {
        message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "...");
    }
    TaskError {
        stack: stack.iter().map(frame).collect(),
        ..Error { id: id.clone(), message }.into()
    }
}
