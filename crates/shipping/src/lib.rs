//! Finds, packs and unpacks the files that travel with a job or pool. On the client, `dependencies`
//! finds the code that tasks may call, `inventory` chooses what else to copy, and `archive` packs
//! it. On a node, `unpack` writes it out. Start at `inventory`.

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
