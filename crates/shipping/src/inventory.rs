//! Lists the client's code folders, and chooses what to copy besides the code that tasks name.
//!
//! A node needs the list to tell whether its own files are the client's, and to name one that it
//! lacks. Everything here is bounded, so that a large toolbox or home folder stays cheap to submit.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use parhive_core::model::{CodeFolder, Manifest, ManifestEntry, Toolbox};
use parhive_store::files::{as_bytes, as_path};
use parhive_sys::disk;
use parhive_worker::overlay::{self, Found, survey};

use crate::client_path::ClientPath;
use crate::file_names::FileNames;

/// Past this, only the folders that Octave itself reads are listed.
const MAX_ENTRIES: usize = 20_000;
const NAMED: Budget = Budget { bytes: 32 << 20, files: 1000 };
const NEIGHBOURS: Budget = Budget { bytes: 4 << 20, files: 1000 };
const UNRELATED: Budget = Budget { bytes: 1 << 20, files: 100 };
const HASHED_BYTES: u64 = 128 << 20;
/// How far above its folder code is taken to look for data.
const PARENT_LEVELS: usize = 3;

struct Budget {
    bytes: u64,
    files: usize,
}

/// How likely tasks are to need a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The code names it, or links it.
    Named,
    /// This and `Neighbour` are files in a used toolbox, which a computed name may reach.
    Private,
    Neighbour,
    /// Code elsewhere on the path.
    Unrelated,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    LocalJob,
    ClusterJob,
    Pool,
}

pub struct Inventory<'a> {
    pub purpose: Purpose,
    pub path: &'a ClientPath,
    /// Whether tasks get all of that path, or only the folders of `code`.
    pub has_path: bool,
    pub code: &'a [CodeFolder],
    pub attached: &'a [Vec<u8>],
    pub names: &'a FileNames,
}

fn describe(path: &Path) -> Option<ManifestEntry> {
    let entry = match overlay::find(path) {
        Found::AsGiven => survey::describe(path)?,
        Found::At(source) => survey::describe(&source)?,
        Found::Listed(entry, _) => entry,
        Found::Unknown(_) => return None,
    };
    let (is_copied, is_needed, is_attached) = Default::default();
    Some(ManifestEntry { path: as_bytes(path), is_copied, is_needed, is_attached, ..entry })
}

fn is_home(folder: &Path) -> bool {
    // Octave's folders have their links resolved, and `HOME` may not.
    std::env::home_dir().is_some_and(|home| {
        home.starts_with(folder) || home.canonicalize().is_ok_and(|it| it.starts_with(folder))
    })
}

/// Whether `folder` is a link to one of its own ancestors.
fn links_to_ancestor(folder: &Path) -> bool {
    let target = folder.is_symlink().then(|| folder.canonicalize().ok()).flatten();
    let mut above = folder.ancestors().skip(1).flat_map(Path::canonicalize);
    target.is_some_and(|target| above.any(|it| it.starts_with(&target)))
}

/// Octave reads such a folder as part of its parent.
fn is_special(folder: &ManifestEntry) -> bool {
    folder.name() == b"private" || matches!(folder.name().first(), Some(b'@' | b'+'))
}

/// Whether the folder is hidden or unreadable to others. Its files then count as private, whatever
/// their own permissions.
fn is_closed(folder: &ManifestEntry) -> bool {
    folder.name().starts_with(b".") || folder.mode & 0o005 != 0o005
}

impl Inventory<'_> {
    pub fn manifest(&self) -> Manifest {
        let on_path = self.path.roots.iter().filter(|_| self.has_path).map(PathBuf::as_path);
        let mut seen = HashSet::new();
        let roots: Vec<_> = (self.code.iter().map(|it| as_path(&it.folder)).chain(on_path))
            .filter(|it| seen.insert(*it))
            .collect();
        let mut toolboxes: Vec<_> = roots.iter().copied().filter_map(survey::toolbox).collect();
        for toolbox in &mut toolboxes {
            toolbox.root.is_attached = self.is_attached(as_path(&toolbox.root.path));
            toolbox.is_last = self.path.last.iter().any(|it| it == as_path(&toolbox.root.path));
        }
        toolboxes.extend(self.parents(&roots));
        self.list(&mut toolboxes);
        self.choose_copies(&mut toolboxes);
        if self.purpose != Purpose::LocalJob {
            add_digests(&mut toolboxes);
        }
        Manifest { machine: survey::machine(), toolboxes, is_pool: self.purpose == Purpose::Pool }
    }

    /// Code in `kit/src` may read `kit/data`.
    fn parents(&self, roots: &[&Path]) -> Vec<Toolbox> {
        let above = self.names.self_locating.iter();
        let above = above.flat_map(|it| it.ancestors().skip(1).take(PARENT_LEVELS));
        // A shared folder such as /tmp is part of no toolbox.
        let is_public =
            |it: &Path| it.metadata().is_ok_and(|it| it.permissions().mode() & 0o1000 > 0);
        let parents: BTreeSet<_> = above
            .filter(|it| it.parent().is_some() && !roots.iter().any(|root| it.starts_with(root)))
            .collect();
        let parents = parents.into_iter().filter(|it| !is_public(it)).filter_map(survey::toolbox);
        parents.map(|it| Toolbox { is_parent: true, ..it }).collect()
    }

    /// A home folder, or a current one of plain scripts, holds much that is no part of the program.
    fn is_all_program(&self, toolbox: &Toolbox) -> bool {
        let root = as_path(&toolbox.root.path);
        let is_code = self.path.own.iter().any(|it| it == root) || self.locates_itself(toolbox);
        is_code && !toolbox.is_parent && !is_home(root)
    }

    fn locates_itself(&self, toolbox: &Toolbox) -> bool {
        self.names.self_locating.contains(as_path(&toolbox.root.path))
    }

    fn is_attached(&self, path: &Path) -> bool {
        self.attached.iter().any(|item| path.starts_with(as_path(item)))
    }

    /// Breadth first, so that the bound cuts off only what lies deep.
    fn list(&self, toolboxes: &mut [Toolbox]) {
        let roots: HashSet<PathBuf> =
            toolboxes.iter().map(|it| as_path(&it.root.path).into()).collect();
        let needed: HashSet<_> = self.code.iter().flat_map(|it| &it.files).collect();
        let files = self.attached.iter().chain(needed.iter().copied()).map(|it| as_path(it));
        let ends = roots.iter().map(PathBuf::as_path).chain(files);
        let on_the_way: HashSet<_> = ends.flat_map(Path::ancestors).collect();
        let is_all_program: Vec<_> = toolboxes.iter().map(|it| self.is_all_program(it)).collect();
        // Each has its toolbox, its entry there unless it is the root, and whether the code names
        // it.
        let mut pending: VecDeque<_> = (0..toolboxes.len()).map(|k| (k, None, false)).collect();
        let mut budget = MAX_ENTRIES;
        while let Some((k, place, is_named)) = pending.pop_front() {
            let toolbox = &mut toolboxes[k];
            let info = place.map_or(&toolbox.root, |place: usize| &toolbox.entries[place]);
            let folder = as_path(&info.path).to_path_buf();
            let is_required = place.is_none()
                || on_the_way.contains(folder.as_path())
                || (is_special(info) && folder.parent().is_some_and(|it| roots.contains(it)));
            let is_wanted = match info.name() {
                b".git" | b".hg" | b".svn" => false,
                [b'.', ..] => info.is_needed,
                _ => is_all_program[k] || is_named || is_special(info),
            };
            let is_wanted = !info.is_unlisted && (is_wanted || self.is_attached(&folder));
            let limit = if is_required { usize::MAX } else { budget + 1 };
            let names = (is_required || (is_wanted && !links_to_ancestor(&folder)))
                .then(|| overlay::names(&folder).take(limit).collect::<BTreeSet<_>>())
                .filter(|names| names.len() < limit);
            let Some(names) = names else {
                place.inspect(|&place| toolbox.entries[place].is_unlisted = true);
                continue;
            };
            // The copy of such a folder is put first on the path, where other code would shadow.
            let holds_attached = place.is_some()
                && !self.is_attached(&folder)
                && self.attached.iter().any(|it| as_path(it).parent() == Some(&folder));
            let (is_selective, hides_dots) =
                (toolbox.is_parent && place.is_none(), is_home(&folder));
            for name in names {
                let (path, name) = (folder.join(&name), name.as_encoded_bytes());
                let is_attached = self.is_attached(&path);
                let is_left_out = (hides_dots && name.starts_with(b"."))
                    || (is_selective && !self.names.has(name));
                let Some(mut entry) = (!is_left_out).then(|| describe(&path)).flatten() else {
                    continue;
                };
                let is_called = needed.contains(&entry.path);
                if holds_attached && entry.is_code() && !is_attached && !is_called {
                    continue;
                }
                let is_function = entry.is_code() && !entry.is_library();
                entry.is_needed = is_called || (!is_function && self.names.has(name));
                entry.is_copied = !entry.is_folder() && (is_called || is_attached);
                entry.is_attached =
                    is_attached && (entry.is_folder() || self.attached.contains(&entry.path));
                if entry.is_folder() && !roots.contains(&path) {
                    pending.push_back((
                        k,
                        Some(toolbox.entries.len()),
                        is_named || entry.is_needed,
                    ));
                }
                toolbox.entries.push(entry);
                budget = budget.saturating_sub(1);
            }
        }
    }

    /// `None` for a file that is not copied.
    fn rank(&self, entry: &ManifestEntry, is_used: bool, reads_beside: bool) -> Option<Rank> {
        let is_private = || as_path(&entry.path).parent().is_some_and(|it| it.ends_with("private"));
        match entry.name() {
            b"PKG_ADD" | b"PKG_DEL" | b".oct-config" => Some(Rank::Named),
            [b'.', ..] => None,
            _ if entry.is_needed => Some(Rank::Named),
            _ if entry.is_code() && is_used => {
                Some(if is_private() { Rank::Private } else { Rank::Neighbour })
            }
            // A pool has to watch all that it copies, and is free to use edited files.
            _ if entry.is_code() => (self.purpose != Purpose::Pool).then_some(Rank::Unrelated),
            // A file that others may not read is sent only if the code names it.
            _ => (reads_beside && entry.mode & 0o004 > 0).then_some(Rank::Neighbour),
        }
    }

    fn choose_copies(&self, toolboxes: &mut [Toolbox]) {
        let mut candidates = Vec::new();
        for toolbox in toolboxes {
            let (root, length) = (as_path(&toolbox.root.path), toolbox.entries.len());
            let is_used = self.code.iter().any(|it| it.folder == toolbox.root.path);
            let is_on_path = self.path.own.iter().any(|it| it == root);
            let reads_beside = !is_home(root)
                && (toolbox.is_parent || (is_on_path && self.locates_itself(toolbox)));
            let mut closed = HashSet::<PathBuf>::new();
            for entry in toolbox.entries.iter_mut().filter(|it| !it.is_copied) {
                let path = as_path(&entry.path);
                let is_inside_closed = path.parent().is_some_and(|it| closed.contains(it));
                if entry.is_folder() {
                    closed.extend((is_inside_closed || is_closed(entry)).then(|| path.into()));
                    continue;
                }
                let rank = self.rank(entry, is_used, reads_beside && !is_inside_closed);
                candidates.extend(rank.map(|rank| (rank, length, entry)));
            }
        }
        // Small toolboxes come first, and so travel whole.
        candidates
            .sort_by_key(|(rank, length, entry)| (*rank, *length, !entry.is_code(), entry.size));
        // A local job reads the client's own data, unless its folder has gone.
        let mut named = if self.purpose == Purpose::LocalJob { NEIGHBOURS } else { NAMED };
        let (mut neighbours, mut unrelated) = (NEIGHBOURS, UNRELATED);
        for (rank, _, entry) in candidates {
            let budget = match rank {
                Rank::Named => &mut named,
                Rank::Private | Rank::Neighbour => &mut neighbours,
                Rank::Unrelated => &mut unrelated,
            };
            let is_readable = || disk::can_read(&overlay::source(as_path(&entry.path)));
            if entry.size <= budget.bytes && budget.files > 0 && is_readable() {
                *budget = Budget { bytes: budget.bytes - entry.size, files: budget.files - 1 };
                entry.is_copied = true;
            }
        }
    }
}

fn add_digests(toolboxes: &mut [Toolbox]) {
    static KNOWN: Mutex<BTreeMap<Vec<u8>, ManifestEntry>> = Mutex::new(BTreeMap::new());
    let mut known = parhive_core::lock(&KNOWN);
    let all = toolboxes.iter_mut().flat_map(|it| &mut it.entries);
    let mut files: Vec<_> =
        all.filter(|it| !it.is_copied && !it.is_folder() && it.digest.is_empty()).collect();
    files.sort_by_key(|it| (!it.is_needed, it.size));
    let (before, mut budget) = (std::mem::take(&mut *known), HASHED_BYTES);
    for entry in files {
        let Some(left) = budget.checked_sub(entry.size) else { continue };
        let is_same =
            |it: &&ManifestEntry| survey::is_unchanged(it, entry) && it.changed == entry.changed;
        entry.digest = match before.get(&entry.path).filter(is_same) {
            Some(same) => same.digest.clone(),
            None => survey::digest(&overlay::source(as_path(&entry.path))).unwrap_or_default(),
        };
        known.insert(entry.path.clone(), entry.clone());
        budget = left;
    }
}

/// Whether a file or folder is still as it was listed.
pub fn is_current(entry: &ManifestEntry) -> bool {
    describe(as_path(&entry.path)).is_some_and(|now| survey::is_unchanged(entry, &now))
}

pub fn entries(manifest: &Manifest) -> impl Iterator<Item = &ManifestEntry> {
    manifest.toolboxes.iter().flat_map(|it| [&it.root].into_iter().chain(&it.entries))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_in_a_private_or_hidden_folder_is_copied_only_if_the_code_names_it() {
        let top = tempfile::tempdir().unwrap();
        let (kit, main) = (top.path().join("kit"), top.path().join("kit/main.m"));
        let files = ["open/a", "own/deep/a", "own/named", ".config/a"].map(|it| kit.join(it));
        for file in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "1").unwrap();
            for path in file.ancestors().take_while(|it| *it != kit) {
                let mode = if path.ends_with("own") { 0o700 } else { 0o755 };
                std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
            }
        }
        std::fs::write(&main, "f(which('main'), 'named', '.config')").unwrap();

        let code = [CodeFolder { folder: as_bytes(&kit), files: vec![as_bytes(main)] }];
        let path = &mut ClientPath::default();
        path.own.push(kit);
        let (purpose, names) = (Purpose::ClusterJob, &FileNames::in_code(&code));
        let manifest =
            Inventory { purpose, path, has_path: true, code: &code, attached: &[], names }
                .manifest();
        let is_copied =
            |file| entries(&manifest).any(|it| it.is_copied && as_path(&it.path) == file);
        assert_eq!(files.each_ref().map(is_copied), [true, false, true, false]);
    }

    #[test]
    fn a_large_toolbox_is_listed_whole_and_copied_within_bounds() {
        let top = tempfile::tempdir().unwrap();
        let (kit, main) = (top.path().join("kit"), top.path().join("kit/main.m"));
        std::fs::create_dir_all(kit.join("private")).unwrap();
        std::fs::write(&main, "load([fileparts(which('main')) '/table.txt']); load atlas").unwrap();
        let others = (0..NEIGHBOURS.files).map(|k| format!("f{k}.m"));
        for name in others.chain(["private/p.m", "table.txt", ".token"].map(String::from)) {
            std::fs::write(kit.join(name), "1").unwrap();
        }
        std::fs::File::create(kit.join("atlas.mat")).unwrap().set_len(HASHED_BYTES + 1).unwrap();
        std::os::unix::fs::symlink(".", kit.join("again")).unwrap();

        let code = [CodeFolder { folder: as_bytes(&kit), files: vec![as_bytes(main)] }];
        let (path, names) = (&ClientPath::default(), &FileNames::in_code(&code));
        let purpose = Purpose::ClusterJob;
        let inventory =
            Inventory { purpose, path, has_path: true, code: &code, attached: &[], names };
        let manifest = inventory.manifest();
        let entry =
            |name| entries(&manifest).find(|it| as_path(&it.path) == kit.join(name)).unwrap();
        let copied =
            ["private/p.m", "table.txt", "atlas.mat", ".token"].map(|it| entry(it).is_copied);
        assert_eq!(copied, [true, true, false, false]);
        assert_eq!(entries(&manifest).filter(|it| it.is_copied).count(), NEIGHBOURS.files + 2);
        assert!(entry("atlas.mat").digest.is_empty() && entry("again").is_unlisted);
    }
}
