//! Packs the files that a job takes to its nodes.

mod archive;
mod attachments;
mod client_path;
mod dependencies;
mod file_names;
pub mod inventory;
mod manifest_watch;
mod unpack;

pub use archive::{Archive, archive};
pub use attachments::{existing, for_path, list};
pub use client_path::{ClientPath, package_of};
pub use dependencies::{find_code, names_in, words};
pub use file_names::FileNames;
pub use manifest_watch::ManifestWatch;
pub use unpack::{PoolFiles, unpack_job_files};
