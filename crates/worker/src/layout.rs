//! Where a job's tasks find things on this node: code runs from the copies that were taken at
//! submission, and all else is the client's own where this node has it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parhive_core::model::{CodeFolder, Launch};
use parhive_store::files::as_path;
use rustix::fs::{Access, access};
use walkdir::WalkDir;

#[derive(Default)]
pub struct Layout {
    copies: PathBuf,
    /// The client's files and folders whose copies are used.
    replaced: Vec<PathBuf>,
    /// How many of those, at the front, the user has named.
    attached: usize,
    /// Where tasks start.
    pub folder: PathBuf,
    /// For the front of Octave's path.
    pub path: Vec<PathBuf>,
    /// The `AdditionalPaths` that this node lacks.
    pub missing: Vec<PathBuf>,
}

/// Octave finds what is in such a folder through its parent.
fn is_special(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "private" || name.starts_with(['@', '+', '.'])
}

impl Layout {
    fn begin(launch: &Launch, copies: &Path, may_start_in_original: bool) -> Self {
        let replaced = launch.attached.iter().map(|item| as_path(item).into()).collect();
        let mut layout = Self {
            copies: copies.into(),
            replaced,
            attached: launch.attached.len(),
            ..Self::default()
        };
        let folder = as_path(&launch.folder);
        let is_original = may_start_in_original && access(folder, Access::EXEC_OK).is_ok();
        layout.folder = if is_original { folder.into() } else { layout.copy_of(folder) };
        layout
    }

    /// A command has no path to find attached files on, so it starts among them.
    pub fn for_command(launch: &Launch, copies: &Path) -> Self {
        Self::begin(launch, copies, launch.attached.is_empty())
    }

    pub fn for_octave(launch: &Launch, copies: &Path) -> Self {
        let mut layout = Self::begin(launch, copies, true);
        launch.attached.iter().for_each(|item| layout.add_attached(as_path(item)));
        launch.code.iter().for_each(|code| layout.add_code(code));
        let (present, missing): (Vec<_>, _) = launch
            .additional_paths
            .iter()
            .map(|it| as_path(it).into())
            .partition(|it: &PathBuf| it.is_dir());
        let clients = launch.client_path.iter().map(|it| as_path(it).to_path_buf());
        layout.path.extend(present.into_iter().chain(clients.filter(|it| it.is_dir())));
        let mut seen = BTreeSet::new();
        layout.path.retain(|folder| seen.insert(folder.clone()));
        Self { missing, ..layout }
    }

    /// Where the client's `original` lies among the copies, whether it was copied or not.
    fn copy_of(&self, original: &Path) -> PathBuf {
        self.copies.join(original.strip_prefix("/").unwrap_or(original))
    }

    /// What to use here for a file or folder of the client.
    pub fn relocate(&self, original: &Path) -> PathBuf {
        let copy =
            self.replaced.iter().any(|it| original.starts_with(it)).then(|| self.copy_of(original));
        copy.filter(|copy| copy.exists()).unwrap_or_else(|| original.into())
    }

    fn add_attached(&mut self, original: &Path) {
        let copy = self.copy_of(original);
        let walk = WalkDir::new(&copy).sort_by_file_name().into_iter();
        let folders = walk.filter_entry(|it| it.file_type().is_dir() && !is_special(it.path()));
        self.path.extend(folders.flatten().map(walkdir::DirEntry::into_path));
        self.path
            .extend(copy.ancestors().skip(1).find(|it| !is_special(it)).map(Path::to_path_buf));
    }

    fn add_code(&mut self, code: &CodeFolder) {
        let original = as_path(&code.folder);
        self.replaced.push(original.into());
        self.path.push(self.copy_of(original));
    }

    /// The client's name for a file among the copies.
    pub fn original(&self, copy: &Path) -> PathBuf {
        copy.strip_prefix(&self.copies)
            .map_or_else(|_| copy.into(), |rest| Path::new("/").join(rest))
    }

    /// What `mfilename` answers. Code reads and writes files beside itself, so code that was attached
    /// automatically is told its own folder, if this node has that.
    pub fn whereabouts(&self, file: &Path) -> PathBuf {
        let original = self.original(file);
        let is_attached = self.replaced[..self.attached].iter().any(|it| original.starts_with(it));
        if !is_attached && original.parent().is_some_and(Path::is_dir) {
            original
        } else {
            file.into()
        }
    }
}
