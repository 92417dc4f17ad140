//! The profiles of workers.

use std::sync::atomic::Ordering::Relaxed;

use parhive_interp::value::Value;
use parhive_pool::profile::{self, clear as clear_worker_profiles, has_any as has_worker_profiles};
use parhive_protocol::worker::ProfileNode;

use crate::error::Outcome;
use crate::value::export;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/value.rs.h");
        type Value = crate::value::ffi::Value;
    }

    struct ProfileNode {
        parent: u32,
        function: String,
        seconds: f64,
        calls: u64,
    }

    impl Vec<ProfileNode> {}

    extern "Rust" {
        fn profiles_workers() -> bool;
        fn send_profile(nodes: &[ProfileNode]) -> Result<()>;
        fn has_worker_profiles() -> bool;
        fn clear_worker_profiles();
        /// A cell array of the two tables, for this process's calls and its workers'.
        fn merged_profile(own: &[ProfileNode]) -> Value;
    }
}

fn import(nodes: &[ffi::ProfileNode]) -> Vec<ProfileNode> {
    let mirror = |&ffi::ProfileNode { parent, ref function, seconds, calls }| ProfileNode {
        parent,
        function: function.clone(),
        seconds,
        calls,
    };
    nodes.iter().map(mirror).collect()
}

pub fn profiles_workers() -> bool {
    profile::IS_ON_FOR_WORKERS.load(Relaxed)
}

pub fn send_profile(nodes: &[ffi::ProfileNode]) -> Outcome<()> {
    Ok(profile::send(import(nodes))?)
}

pub fn merged_profile(own: &[ffi::ProfileNode]) -> ffi::Value {
    export(Value::Cell(profile::merged_with(&import(own)).tables().into()))
}
