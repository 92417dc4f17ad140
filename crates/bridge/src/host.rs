//! The running Octave, as the other crates see it.

use parhive_client::Host;
use parhive_core::Error;
use parhive_parfor::workspace::{Function, Shape, Variable, Workspace};

use crate::ffi;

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
