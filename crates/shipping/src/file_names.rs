//! Finds the words in code that may name a data file, a folder or a shared library.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use parhive_core::model::CodeFolder;
use parhive_store::files::as_path;
use parhive_worker::overlay;

use crate::dependencies::code_lines;

/// With one of these words, code can find its own folder, or the files around it.
const LOCATORS: [&[u8]; 7] =
    [b"which", b"mfilename", b"file_in_loadpath", b"dbstack", b"functions", b"genpath", b".."];

#[derive(Default)]
pub struct FileNames {
    names: HashSet<Vec<u8>>,
    /// The folders whose code may look for files around itself.
    pub self_locating: BTreeSet<PathBuf>,
}

fn is_part_of_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_.-+".contains(&byte)
}

impl FileNames {
    pub fn in_code(code: &[CodeFolder]) -> Self {
        let mut found = Self::default();
        for folder in code {
            let mut locates = false;
            for file in &folder.files {
                let content = std::fs::read(overlay::source(as_path(file))).unwrap_or_default();
                if file.ends_with(b".m") {
                    code_lines(&content).for_each(|line| locates |= found.read_line(line));
                } else {
                    locates = true;
                    found.read_binary(&content);
                }
            }
            found.self_locating.extend(locates.then(|| as_path(&folder.folder).into()));
        }
        found
    }

    /// Returns whether the line has a locator.
    fn read_line(&mut self, line: &[u8]) -> bool {
        let (mut start, mut locates) = (0, false);
        for word in line.split(|&byte| !is_part_of_name(byte)) {
            let (before, after) = (&line[..start], line.get(start + word.len()));
            start += word.len() + 1;
            if word.is_empty() {
                continue;
            }
            let is_edge = |byte: Option<&u8>| matches!(byte, Some(b'\'' | b'"' | b'/'));
            if (is_edge(before.last()) && is_edge(after)) || before.ends_with(b"load ") {
                self.names.insert(word.into());
            } else if before.last() == Some(&b'/') && word.contains(&b'.') {
                // As in `load data/table.txt`.
                self.names.insert(word.into());
            }
            locates |= LOCATORS.contains(&word);
        }
        locates
    }

    /// A compiled file names the libraries that it links, and the folders in which to look for
    /// them.
    fn read_binary(&mut self, content: &[u8]) {
        let texts = content.split(|&byte| byte == 0).filter(|it| (5..4096).contains(&it.len()));
        for text in texts.filter(|it| it.starts_with(b"lib") || it.starts_with(b"$")) {
            self.names.extend(text.split(|&byte| byte == b'/' || byte == b':').map(Vec::from));
        }
    }

    /// A `.mat` file also matches without its extension, which `load` adds by itself.
    pub fn has(&self, name: &[u8]) -> bool {
        self.names.contains(name)
            || name.strip_suffix(b".mat").is_some_and(|it| self.names.contains(it))
    }
}
