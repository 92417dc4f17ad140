//! The session, and calls to public functions.
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use cxx::{CxxString, CxxVector};
use parhive_core::Result;
use parhive_interp::host::Installation;
use parhive_interp::interpreter;
use parhive_octave_api::Session;
use parhive_octave_api::takes_data;
use parhive_store::files::as_path;

use crate::error::{Outcome, guarded};
use crate::host::Octave;
use crate::value::{export_optional, import};

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/value.rs.h");
        type Value = crate::value::ffi::Value;
    }

    extern "Rust" {
        /// The first word is the `parhive` executable; the rest start a fork server.
        fn begin_session(words: &CxxVector<CxxString>);
        fn takes_data(function: &str) -> bool;
        fn call(function: &str, arguments: &[Value], outputs: usize) -> Result<Value>;
        fn close_pools() -> Result<()>;
        fn is_public_class(name: &CxxString) -> bool;
        /// The installed package that has this file; empty if none has.
        fn package_of(file: &CxxString) -> String;
    }
}

pub fn with_session<T>(work: impl FnOnce(&mut Session) -> Result<T>) -> Outcome<T> {
    guarded(|| Ok(Session::with(work)?))
}

pub fn begin_session(words: &CxxVector<CxxString>) {
    let mut words = words.iter().map(|word| OsStr::from_bytes(word.as_bytes()).to_owned());
    let executable = words.next().unwrap_or_default().into();
    let package_folder = words.next().unwrap_or_default().into();
    let installation = Installation { executable, fork_server_command: words.collect() };
    interpreter::init(&Octave, installation, package_folder);
}

pub fn close_pools() -> Outcome<()> {
    with_session(|session| {
        session.close_all_pools();
        Ok(())
    })
}

pub fn call(function: &str, arguments: &[ffi::Value], outputs: usize) -> Outcome<ffi::Value> {
    let arguments = arguments.iter().map(import).collect::<Result<Vec<_>>>()?;
    let result = guarded(|| Ok(parhive_octave_api::call(function, arguments, outputs)?))?;
    Ok(export_optional(result))
}

pub fn is_public_class(name: &CxxString) -> bool {
    parhive_octave_api::is_class(&name.to_string_lossy())
}

pub fn package_of(file: &CxxString) -> String {
    parhive_shipping::package_of(as_path(file.as_bytes())).unwrap_or_default()
}
