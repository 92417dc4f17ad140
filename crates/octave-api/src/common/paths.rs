//! Finds the files that a user names for a job or a pool.

use std::path::{Path, PathBuf};

use parhive_config::folders;
use parhive_core::Result;
use parhive_interp::interpreter::octave;
use parhive_interp::value::Value;
use parhive_store::files::as_path;

/// Looks for `name` in the current folder, and then on Octave's path. A missing file is no error,
/// since it may exist by the time that the job is submitted.
pub fn locate(name: &Path) -> Result<std::path::PathBuf> {
    let path = octave()?.host.path_text();
    let on_path = path.split(|&byte| byte == b':').map(|folder| as_path(folder).join(name));
    let mut candidates = [name.into()].into_iter().chain(on_path);
    let found = candidates.find_map(|candidate| parhive_shipping::existing("", &candidate).ok());
    found.map_or_else(|| folders::absolute(name), Ok)
}

/// Locates each of `paths`, which must exist. `option` names them in an error.
pub fn existing(option: &str, paths: &Value) -> Result<Vec<PathBuf>> {
    let find = |it: &Value| parhive_shipping::for_path(option, &locate(&it.as_path(option)?)?);
    paths.items().iter().map(find).collect()
}
