//! Settings, profiles, jobs and pools, as the users of Octave and of the command line see them.

pub mod api;
pub mod attachments;
pub mod cluster;
pub mod folders;
mod host;
pub mod machine;
pub mod pool;
pub mod profiles;
mod session;
mod settings;
pub mod tables;
mod toml_file;

pub use host::{Host, Installation};
pub use session::{Session, WorkerIdentity};
