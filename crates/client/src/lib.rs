//! Settings, profiles, jobs and pools, as the users of Octave and of the command line see them.

pub mod api;
pub mod attachments;
pub mod broadcasts;
pub mod callbacks;
pub mod cluster;
pub mod composite;
pub mod constant;
pub mod doctor;
pub mod folders;
mod future;
pub mod gateway;
mod host;
pub mod interpreter;
pub mod machine;
pub mod placement;
pub mod pool;
pub mod profiles;
mod queue;
pub mod records;
mod session;
mod settings;
pub mod site;
pub mod ssh;
pub mod state_requests;
pub mod tables;
mod toml_file;
pub mod toolbox_answers;

pub use host::{Host, Installation};
use parhive_core::lock;
pub use session::Session;
pub use settings::NO_POOL_OPENS;
