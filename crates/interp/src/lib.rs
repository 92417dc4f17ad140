//! The interface between Rust and the Octave interpreter that it runs in.
//!
//! Start at [`value::Value`], which carries the arguments and results of public functions.
//! [`object::Object`] is what each public class implements. [`host::Host`] and
//! [`interpreter::Interpreter`] are the calls from Rust into Octave, which the `bridge` crate
//! implements. This crate does not link Octave.

pub mod dates;
pub mod host;
pub mod interpreter;
pub mod kept;
pub mod object;
pub mod role;
pub mod value;
