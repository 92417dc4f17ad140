//! Helpers that several features share. They import no other part of this crate.

pub mod arguments;
pub mod callback;
pub mod handle;
pub mod missing_code;
pub mod paths;
pub mod properties;
pub mod user_data;
pub mod worker_record;
