//! Settings, clusters and pools, as Octave's user sees them.

pub mod api;
mod folders;
mod host;
mod machine;
pub mod pool;
mod session;
mod settings;

pub use host::{Host, Installation};
pub use session::{Session, WorkerIdentity};
