//! The client's load path, split into the user's own folders and the packages that a node has
//! itself.

use std::path::{Path, PathBuf};

use parhive_config::folders;
use parhive_interp::interpreter::Interpreter;
use parhive_store::files::as_path;

#[derive(Default)]
pub struct ClientPath {
    prefix: PathBuf,
    /// In the order in which to load them.
    pub packages: Vec<String>,
    /// The user's folders on the path.
    pub own: Vec<PathBuf>,
    /// The current folder, if it is the user's, and then `own`.
    pub roots: Vec<PathBuf>,
    /// The user's folders that come after Octave's own, as `addpath (..., '-end')` leaves them.
    pub last: Vec<PathBuf>,
}

/// The installed package that holds `path`, if any.
pub fn package_of(path: &Path) -> Option<String> {
    let read = |folder: &Path| std::fs::read(folder.join("packinfo/DESCRIPTION")).ok();
    let description = path.ancestors().find_map(read)?;
    String::from_utf8_lossy(&description).lines().find_map(|line| {
        let (key, name) = line.split_once(':')?;
        key.eq_ignore_ascii_case("name").then(|| name.trim().to_lowercase())
    })
}

impl ClientPath {
    pub fn read(host: &dyn Interpreter) -> Self {
        let (mut it, text) = (Self { prefix: host.prefix(), ..Self::default() }, host.path_text());
        let mut is_behind = false;
        let named = text.split(|&byte| byte == b':').filter(|it| !matches!(*it, b"" | b"."));
        for folder in named.flat_map(|it| folders::absolute(as_path(it))) {
            let folder = folder.as_path();
            let may_be_package = !it.is_octaves(folder) || folder.iter().any(|it| it == "packages");
            match may_be_package.then(|| package_of(folder)).flatten() {
                Some(name) if name != "parhive" && !it.packages.contains(&name) => {
                    it.packages.insert(0, name)
                }
                None if !it.is_octaves(folder) => {
                    it.own.push(folder.into());
                    it.last.extend(is_behind.then(|| folder.into()));
                }
                None => is_behind = true,
                _ => {}
            }
        }
        let here = folders::absolute(Path::new(".")).ok().filter(|here| it.is_users(here));
        it.roots = here.into_iter().chain(it.own.clone()).collect();
        it
    }

    /// Whether `path` is in one of Octave's own folders, such as /usr/share/octave.
    fn is_octaves(&self, path: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(&self.prefix) else { return false };
        let is_system =
            ["share", "lib", "lib64", "libexec"].iter().any(|top| rest.starts_with(top));
        is_system && rest.iter().any(|part| part == "octave")
    }

    pub fn is_users(&self, path: &Path) -> bool {
        !self.is_octaves(path) && package_of(path).is_none()
    }
}
