//! Finds the files that a user names for a job or a pool.

use std::path::{Path, PathBuf};

use parhive_config::folders;
use parhive_core::Result;
use parhive_interp::interpreter::octave;
use parhive_interp::value::Value;
use parhive_store::files::as_path;

/// A name that is not in the current folder may be on the path. One that is nowhere may be there by
/// the time of submission.
pub fn locate(name: &Path) -> Result<std::path::PathBuf> {
    let path = octave()?.host.path_text();
    let on_path = path.split(|&byte| byte == b':').map(|folder| as_path(folder).join(name));
    let mut places = [name.into()].into_iter().chain(on_path);
    let found = places.find_map(|place| parhive_shipping::existing("", &place).ok());
    found.map_or_else(|| folders::absolute(name), Ok)
}

pub fn existing(option: &str, paths: &Value) -> Result<Vec<PathBuf>> {
    let find = |it: &Value| parhive_shipping::for_path(option, &locate(&it.as_path(option)?)?);
    paths.items().iter().map(find).collect()
}
