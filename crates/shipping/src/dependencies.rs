//! Finds the user's files that some code may call.
//!
//! It follows every word outside comment lines, strings included, since `feval ('name')` is a call
//! too. That takes a few files too many, and misses only names that a program builds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parhive_core::model::CodeFolder;
use parhive_store::files::{as_bytes, as_path};
use parhive_worker::overlay;
use walkdir::WalkDir;

/// In the order in which Octave prefers them.
const EXTENSIONS: [&str; 3] = ["oct", "mex", "m"];
/// Their `@` folders add methods to values that no code names.
const BUILT_IN_CLASSES: [&str; 15] = [
    "double",
    "single",
    "logical",
    "char",
    "cell",
    "struct",
    "function_handle",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
];

pub fn code_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let is_comment = |line: &&[u8]| matches!(line.trim_ascii_start().first(), Some(b'%' | b'#'));
    text.split(|&byte| byte == b'\n' || byte == b'\r').filter(move |line| !is_comment(line))
}

pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = code_lines(text)
        .flat_map(|line| line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'));
    words.filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}

fn is_code(file: &Path) -> bool {
    file.extension().is_some_and(|its| EXTENSIONS.iter().any(|known| its == *known))
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

/// The folder that must be on the path for Octave to find `file`.
fn root_of(file: &Path) -> &Path {
    let is_special =
        |it: &Path| name_of(it) == b"private" || matches!(name_of(it).first(), Some(b'@' | b'+'));
    file.ancestors().skip(1).find(|folder| !is_special(folder)).unwrap_or(file)
}

/// What each name means in one folder: function files, and the folders of classes and packages.
type Listing = BTreeMap<Vec<u8>, Vec<PathBuf>>;

fn listing(folder: &Path) -> Listing {
    let mut names = Listing::new();
    for path in overlay::names(folder).map(|name| folder.join(name)) {
        match name_of(&path).split_first() {
            Some((b'@', class)) if BUILT_IN_CLASSES.iter().any(|it| it.as_bytes() == class) => {
                listing(&path)
                    .into_iter()
                    .for_each(|(name, it)| names.entry(name).or_default().extend(it));
            }
            Some((b'@' | b'+', name)) => names.entry(name.into()).or_default().push(path),
            _ if is_code(&path) && overlay::source(&path).is_file() => {
                names.entry(as_bytes(path.file_stem().unwrap_or_default())).or_default().push(path);
            }
            _ => {}
        }
    }
    names
}

pub fn names_in(folders: &[PathBuf]) -> BTreeSet<Vec<u8>> {
    folders.iter().flat_map(|folder| listing(folder).into_keys()).collect()
}

struct Search {
    /// The user's folders, in the order in which Octave searches them.
    roots: Vec<PathBuf>,
    /// What each name means on that path.
    on_path: Listing,
    private: BTreeMap<PathBuf, Listing>,
    found: BTreeSet<PathBuf>,
    unread: Vec<PathBuf>,
}

impl Search {
    fn add_root(&mut self, root: &Path) {
        if !self.roots.iter().any(|known| known == root) {
            self.roots.push(root.into());
            for (name, paths) in listing(root) {
                // An earlier function hides this one, but classes and packages add up.
                let meanings = self.on_path.entry(name).or_default();
                let is_plain = |it: &PathBuf| is_code(it) && it.parent() == Some(root_of(it));
                let is_hidden = meanings.iter().any(is_plain);
                meanings.extend(paths.into_iter().filter(|it| !is_hidden || !is_plain(it)));
            }
        }
    }

    fn take(&mut self, path: &Path) {
        let source = overlay::source(path);
        let all = WalkDir::new(&source).follow_links(true).into_iter().flatten();
        for entry in all.filter(|it| it.file_type().is_file()) {
            let file = crate::attachments::rebased(entry.path(), &source, path);
            if is_code(&file) && self.found.insert(file.clone()) {
                self.unread.push(file);
            }
        }
    }

    fn follow(&mut self, text: &[u8], from: Option<&Path>) {
        let folder = from.and_then(Path::parent);
        let private =
            folder.map(|it| if name_of(it) == b"private" { it.into() } else { it.join("private") });
        for word in words(text) {
            let own = private.as_ref().and_then(|folder| {
                self.private.entry(folder.clone()).or_insert_with(|| listing(folder)).remove(word)
            });
            let meanings = own.into_iter().chain(self.on_path.remove(word)).flatten();
            meanings.collect::<Vec<_>>().iter().for_each(|path| self.take(path));
        }
    }

    /// Adds the file's folder too, since a function handle's file may lie off the path.
    fn follow_file(&mut self, file: &Path) {
        if overlay::source(file).is_file() {
            self.add_root(root_of(file));
            self.take(file);
        }
    }
}

/// Each of `mentions` is a name, or the full path of a file. `attached` files are read for what
/// they call, and their names hide others, but they are not listed.
pub fn find_code<'a>(
    path: &[PathBuf],
    attached: &[Vec<u8>],
    mentions: impl Iterator<Item = &'a [u8]>,
) -> Vec<CodeFolder> {
    let (roots, on_path, private, found, unread) = Default::default();
    let mut search = Search { roots, on_path, private, found, unread };
    attached.iter().for_each(|item| search.take(as_path(item)));
    let copied = search.found.clone();
    path.iter().for_each(|folder| search.add_root(folder));
    for mention in mentions {
        match mention.first() {
            Some(b'/') => search.follow_file(Path::new(OsStr::from_bytes(mention))),
            _ => search.follow(mention, None),
        }
    }
    while let Some(file) = search.unread.pop() {
        if file.extension().is_some_and(|it| it == "m") {
            // One that cannot be read is reported when it is packed.
            search.follow(&std::fs::read(overlay::source(&file)).unwrap_or_default(), Some(&file));
        }
    }
    let mut by_root = BTreeMap::<&Path, Vec<Vec<u8>>>::new();
    for file in search.found.difference(&copied) {
        by_root.entry(root_of(file)).or_default().push(as_bytes(file));
    }
    let in_order: Vec<_> =
        search.roots.iter().filter_map(|root| by_root.remove_entry(root.as_path())).collect();
    let folder = |(folder, files): (&Path, _)| CodeFolder { folder: as_bytes(folder), files };
    in_order.into_iter().chain(by_root).map(folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_followed_through_every_kind_of_folder() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            (
                "a/main.m",
                "\u{feff}% unused\r\nhidden(1); feval('by_name'); pack.f(Thing, twice(2))",
            ),
            ("a/private/hidden.m", "sibling"),
            ("a/private/sibling.m", ""),
            ("a/by_name.m", "main"),
            ("b/+pack/f.m", "deep"),
            ("b/@Thing/Thing.m", ""),
            ("b/@Thing/method.m", ""),
            ("b/@double/twice.m", ""),
            ("b/deep.m", ""),
            ("a/unused.m", ""),
            ("b/by_name.m", "shadowed"),
            ("b/private/hidden.m", ""),
        ];
        for (name, text) in files {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
        }
        let path = ["a", "b"].map(|folder| root.path().join(folder));
        let code = find_code(&path, &[], [&b"main"[..]].into_iter());
        let found: BTreeSet<_> = code.iter().flat_map(|it| &it.files).cloned().collect();
        assert_eq!(found, files[..9].iter().map(|it| as_bytes(root.path().join(it.0))).collect());
        assert_eq!(code.iter().map(|it| as_path(&it.folder)).collect::<Vec<_>>(), path);
    }
}
