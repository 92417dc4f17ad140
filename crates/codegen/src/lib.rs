//! Generates Rust types from the `.proto` files in a crate's `proto` folder. Its build script calls
//! [`generate`], and its `proto` module includes the result, `messages.rs`.
//!
//! The files are proto3, with two rules of our own:
//! - A message field is an `Option` only if it says `optional`. Any other is always sent, and reads
//!   as its default if it is absent.
//! - An enum's `UNSPECIFIED` value is left out, so that no `match` has to handle it.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

pub use prost_build::Config;
use prost_types::FileDescriptorProto;
use prost_types::field_descriptor_proto::{Label, Type};

pub type Result = std::result::Result<(), Box<dyn Error>>;

pub fn generate(config: &mut Config) -> Result {
    println!("cargo::rerun-if-changed=proto");
    let own_package = env::var("CARGO_PKG_NAME")?.replace('-', ".");
    let own_folder = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut own_files = Vec::new();
    for entry in fs::read_dir(own_folder.join("proto"))? {
        own_files.push(entry?.path());
    }
    own_files.retain(|path| path.extension().is_some_and(|extension| extension == "proto"));
    own_files.sort();

    // An import's path starts with the folder of its crate.
    let mut descriptors = protox::compile(own_files, own_folder.parent())?;
    for import in descriptors.file.iter().filter(|file| file.package().starts_with("parhive.")) {
        println!("cargo::rerun-if-changed=../{}", import.name());
    }
    let mut packages: Vec<_> = descriptors.file.iter().map(|file| file.package()).collect();
    packages.sort_unstable();
    packages.dedup();
    for package in packages {
        if package != own_package && package.starts_with("parhive.") {
            let module = format!("::{}::proto", package.replace('.', "_"));
            config.extern_path(format!(".{package}"), module);
        }
    }
    descriptors.file.iter_mut().for_each(apply_our_rules);
    config.btree_map(["."]).compile_fds(descriptors)?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::rename(out.join(own_package + ".rs"), out.join("messages.rs"))?)
}

fn apply_our_rules(file: &mut FileDescriptorProto) {
    for field in file.message_type.iter_mut().flat_map(|message| &mut message.field) {
        // An `optional` field is in a oneof of its own.
        let is_plain = field.label() == Label::Optional && field.oneof_index.is_none();
        if is_plain && field.r#type() == Type::Message {
            field.set_label(Label::Required);
        }
    }
    for enumeration in &mut file.enum_type {
        enumeration.value.retain(|value| !value.name().ends_with("_UNSPECIFIED"));
    }
}
