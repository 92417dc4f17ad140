//! Where a job's tasks find things on this node: the client's own files where they are the same,
//! and otherwise the copies that came with the job.

use std::fs;
use std::path::{Path, PathBuf};

use parhive_core::model::{Attempt, CodeFolder, Launch, Variable};
use parhive_store::files::as_path;
use rustix::fs::{Access, access};
use walkdir::WalkDir;

/// The environment variables that every task gets.
pub fn job_variables(launch: &Launch, attempt: Attempt, node: &str) -> Vec<Variable> {
    let own = [
        ("PARHIVE_JOB_ID", attempt.job.to_string()),
        ("PARHIVE_TASK_ID", attempt.task.to_string()),
        ("PARHIVE_NODE", node.into()),
    ];
    let own = own.map(|(name, value)| Variable { name: name.into(), value: value.into() });
    launch.variables.iter().cloned().chain(own).collect()
}

#[derive(Default)]
pub struct Layout {
    copies: PathBuf,
    /// The client's files and folders whose copies are used.
    replaced: Vec<PathBuf>,
    /// Where tasks start.
    pub folder: PathBuf,
    /// For the front of Octave's path.
    pub path: Vec<PathBuf>,
    /// The attached function files that are on that path, the first of a name first.
    pub functions: Vec<PathBuf>,
    /// The `AdditionalPaths` that this node lacks.
    pub missing: Vec<PathBuf>,
}

fn is_function_file(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "m" || it == "oct" || it == "mex")
}

/// Octave finds what is in such a folder through its parent.
fn is_special(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "private" || name.starts_with(['@', '+', '.'])
}

impl Layout {
    fn begin(launch: &Launch, copies: &Path, may_start_in_original: bool) -> Self {
        let replaced = launch.attached.iter().map(|item| as_path(item).into()).collect();
        let mut layout = Self { copies: copies.into(), replaced, ..Self::default() };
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
        let mut seen = std::collections::BTreeSet::new();
        layout.path.retain(|folder| seen.insert(folder.clone()));
        Self { missing, ..layout }
    }

    /// Where the client's `original` lies among the copies, whether it was copied or not.
    pub fn copy_of(&self, original: &Path) -> PathBuf {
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
        for entry in
            walk.filter_entry(|it| !(it.file_type().is_dir() && is_special(it.path()))).flatten()
        {
            if entry.file_type().is_dir() {
                self.path.push(entry.into_path());
            } else if is_function_file(entry.path())
                && entry.path().parent().is_some_and(|it| !is_special(it))
            {
                self.functions.push(entry.into_path());
            }
        }
        self.path
            .extend(copy.ancestors().skip(1).find(|it| !is_special(it)).map(Path::to_path_buf));
    }

    /// Code that is here unchanged runs in its own folder, beside whatever else it reads.
    fn add_code(&mut self, code: &CodeFolder) {
        let original = as_path(&code.folder);
        let files = || code.files.iter().map(|file| as_path(file));
        let is_same = |file: &Path| {
            fs::read(file).is_ok_and(|ours| fs::read(self.copy_of(file)).is_ok_and(|it| it == ours))
        };
        let is_attached = self.replaced.iter().any(|attached| original.starts_with(attached));
        let folder = match !is_attached && files().all(is_same) {
            true => original.to_path_buf(),
            false => self.copy_of(original),
        };
        if folder != original {
            self.replaced.push(original.into());
        }
        let top = files().filter(|file| file.parent() == Some(original));
        self.functions.extend(top.filter_map(Path::file_name).map(|name| folder.join(name)));
        self.path.push(folder);
    }
}
