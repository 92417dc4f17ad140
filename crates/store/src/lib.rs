//! What parhive keeps in files: job folders, blobs, and the locks of services. Start with
//! [`folder`], which lays out a job's files. A job manager's journal is in `parhive-manager`.

mod blobs;
mod edits;
pub mod files;
pub mod folder;
mod lock;
mod process;

/// The types of this crate's `.proto` files. Each is also exported beside its methods.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/messages.rs"));
}

use std::time::SystemTime;

pub use blobs::{Blobs, Upload};
pub use edits::EditWatch;
pub use lock::{ServiceKind, ServiceLock};
use parhive_core::model::Time;
pub use process::Process;

pub fn now() -> Time {
    time_of(SystemTime::now())
}

fn time_of(time: SystemTime) -> Time {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as Time
}
