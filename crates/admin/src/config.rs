//! The options that the server is started with.

use std::path::PathBuf;

use parhive_interp::host::Installation;

pub struct AdminConfig {
    /// The profile for requests that name none.
    pub cluster: String,
    /// Overrides that profile's `JobStorageLocation`.
    pub storage: Option<PathBuf>,
    pub installation: Installation,
    pub port: u16,
    /// The names that a request's `Host` may have, besides those of loopback.
    pub hosts: Vec<String>,
    pub ends_when_idle: bool,
}
