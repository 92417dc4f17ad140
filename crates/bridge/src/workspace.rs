//! Answers the planner's questions about the client's variables and functions.

use parhive_parfor::workspace::{Function, Shape, Variable, Workspace};

use crate::host::Octave;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    enum Shape {
        Undefined,
        Array,
        HandleObject,
        Opaque,
    }

    struct VariableFacts {
        shape: Shape,
        global: bool,
        is_scalar: bool,
        scalar: f64,
    }

    enum FunctionKind {
        BuiltIn,
        Script,
        Other,
    }

    unsafe extern "C++" {
        include!("bridge/include/workspace.h");

        fn variable_facts(name: &str) -> VariableFacts;
        fn function_kind(name: &str) -> FunctionKind;
        fn variable_bytes(name: &str) -> u64;
        fn variable_holds_handle(name: &str) -> bool;
        fn is_open_file(identifier: f64) -> bool;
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
