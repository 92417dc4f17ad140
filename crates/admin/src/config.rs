//! The options that the server is started with.

use std::path::PathBuf;

use parhive_interp::host::Installation;

pub struct AdminConfig {
    /// The profile of the requests that name none.
    pub cluster: String,
    /// In place of that profile's own.
    pub storage: Option<PathBuf>,
    pub installation: Installation,
    pub port: u16,
    /// Besides loopback's names, those that a request's `Host` may have.
    pub hosts: Vec<String>,
    pub ends_when_idle: bool,
}
