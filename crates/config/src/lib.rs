//! TODO

pub mod folders;
pub mod machine;
pub mod placement;
pub mod profiles;
pub mod settings;
pub mod site;
pub mod toml_file;
