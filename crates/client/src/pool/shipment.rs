//! Keeps the nodes of a pool supplied with the client's code, as that is needed and edited.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parhive_core::Result;
use parhive_core::model::{CodeFolder, Launch};
use parhive_store::EditWatch;
use parhive_store::files::{as_bytes, as_path};
use parhive_wire::Payload;

use super::PoolOptions;
use crate::attachments::{self, ClientPath};
use crate::interpreter::octave;

/// Sends an archive, which replaces the last one of its name.
pub type Send<'a> = &'a dyn Fn(Vec<u8>, &Payload) -> Result<()>;

#[derive(Default)]
pub struct Shipment {
    /// The client's folder and path when they were last looked at.
    place: (PathBuf, Vec<u8>),
    path: ClientPath,
    /// Every name that has a meaning in the user's folders.
    names: BTreeSet<Vec<u8>>,
    /// Those that code has mentioned since the place last changed, and the files that it has.
    wanted: BTreeSet<Vec<u8>>,
    code: Vec<CodeFolder>,
    /// It includes what only queued futures still need.
    sent_code: BTreeSet<PathBuf>,
    sent_attached: BTreeSet<PathBuf>,
    files: EditWatch,
    folders: EditWatch,
    is_stale: bool,
    pub count: u64,
}

impl Shipment {
    pub fn send_attached(&mut self, all: &[PathBuf], even_if_sent: bool, send: Send) -> Result<()> {
        for item in all.iter().filter(|it| even_if_sent || !self.sent_attached.contains(*it)) {
            send(as_bytes(item), &attachments::archive([item.as_path()], octave()?.host)?)?;
            (self.count, self.is_stale) = (self.count + 1, true);
        }
        self.sent_attached.extend(all.iter().cloned());
        Ok(())
    }

    /// It is called for every future, and seldom finds anything to do.
    pub fn update(
        &mut self,
        options: &PoolOptions,
        mentions: Vec<Vec<u8>>,
        send: Send,
    ) -> Result<()> {
        let host = octave()?.host;
        let place = (std::env::current_dir().unwrap_or_default(), host.path_text());
        if place != self.place {
            (self.place, self.path, self.is_stale) = (place, ClientPath::read(host), true);
            self.wanted.clear();
        }
        if !options.attaches_code {
            return Ok(());
        }
        if self.folders.take_edited() | self.is_stale {
            self.path.roots.iter().for_each(|root| self.folders.watch(root));
            (self.names, self.is_stale) = (attachments::names_in(&self.path.roots), true);
        }
        for mention in mentions {
            self.is_stale |= self.is_new(&mention) && self.wanted.insert(mention);
        }
        let was_edited = self.files.take_edited();
        if was_edited || self.is_stale {
            // If this fails, the next call tries again.
            self.is_stale = true;
            self.send_code(options, was_edited, send).inspect_err(|_| self.sent_code.clear())?;
            self.is_stale = false;
        }
        Ok(())
    }

    pub fn is_new(&self, mention: &[u8]) -> bool {
        let is_users_file = || mention.starts_with(b"/") && self.path.is_users(as_path(mention));
        !self.wanted.contains(mention) && (self.names.contains(mention) || is_users_file())
    }

    fn send_code(&mut self, options: &PoolOptions, was_edited: bool, send: Send) -> Result<()> {
        let attached: Vec<_> = options.attached_files.iter().map(as_bytes).collect();
        self.code = attachments::find_code(
            &self.path.roots,
            &attached,
            self.wanted.iter().map(Vec::as_slice),
        );
        let needed = self.code.iter().flat_map(|it| &it.files).map(|it| as_path(it).to_path_buf());
        let earlier = self.sent_code.iter().filter(|file| file.is_file()).cloned();
        let files: BTreeSet<_> = needed.chain(earlier).collect();
        for file in &files {
            self.files.watch(file);
            // A new file there may be a private function, a method or part of a package.
            file.parent()
                .iter()
                .flat_map(|it| [it.into(), it.join("private")])
                .for_each(|it| self.folders.watch(&it));
        }
        if was_edited || files != self.sent_code {
            send(
                Vec::new(),
                &attachments::archive(files.iter().map(PathBuf::as_path), octave()?.host)?,
            )?;
            (self.sent_code, self.count) = (files, self.count + 1);
        }
        Ok(())
    }

    pub fn code_files(&self) -> Vec<PathBuf> {
        self.sent_code.iter().cloned().collect()
    }

    pub fn packages(&self) -> Vec<String> {
        self.path.packages.clone()
    }

    pub fn launch(&self, options: &PoolOptions) -> Launch {
        let list = |paths: &[PathBuf]| paths.iter().map(as_bytes).collect();
        Launch {
            attached: list(&options.attached_files),
            code: self.code.clone(),
            folder: as_bytes(&self.place.0),
            additional_paths: list(&options.additional_paths),
            client_path: if options.follows_client_path {
                list(&self.path.own)
            } else {
                Vec::new()
            },
            ..Launch::default()
        }
    }
}
