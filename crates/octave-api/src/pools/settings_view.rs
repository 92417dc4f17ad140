//! `parallel.Settings`: MATLAB's names for some of the package's settings.

use std::sync::Arc;

use parhive_core::Result;
use parhive_interp::object::{Class, Object, Record, identity_of};
use parhive_interp::value::Value;

use super::session::Session;

pub const SETTINGS: Class =
    Class { name: "parallel.Settings", properties: &["Pool"], ..Class::DEFAULT };

pub const POOL_SETTINGS: Class = Class {
    name: "parallel.settings.Pool",
    properties: &["AutoCreate", "IdleTimeout", "PreferredNumWorkers"],
    revive: Some(|_| Ok(Arc::new(PoolSettings))),
    ..Class::DEFAULT
};

pub fn settings() -> Value {
    Record::new(&SETTINGS, [Arc::new(PoolSettings).into()]).into()
}

/// Holds nothing: each use reads or changes the settings of the process that it is in.
struct PoolSettings;

fn own_name(property: &str) -> &str {
    if property == "PreferredNumWorkers" { "PoolSize" } else { property }
}

impl Object for PoolSettings {
    fn class(&self) -> &'static Class {
        &POOL_SETTINGS
    }

    fn get(&self, property: &str) -> Result<Value> {
        Session::with(|session| session.settings()?.get(own_name(property)))
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        Session::with(|session| session.settings()?.set(own_name(property), value))
    }

    fn identity(&self) -> u64 {
        identity_of(POOL_SETTINGS.name)
    }
}
