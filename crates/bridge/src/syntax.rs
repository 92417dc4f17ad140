//! Parse trees and the questions asked of them, and the rewriting of headers for the lexer.

use cxx::CxxString;
use parhive_core::{Error, ErrorId};
use parhive_octave_api::name_value;
use parhive_parfor::syntax::{Builder, Node};
use parhive_parfor::{header, liveness, nesting, plan, print};

use crate::error::{Outcome, guarded};

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    struct ParentVariable {
        depth: usize,
        name: String,
    }

    #[derive(Default)]
    struct SharedVariables {
        refusal: String,
        needs_frames: bool,
        variables: Vec<ParentVariable>,
    }

    #[derive(Clone)]
    struct LaterRead {
        name: String,
        how: String,
    }

    #[derive(Clone, Default)]
    struct LaterUses {
        reads: Vec<LaterRead>,
        open: Vec<String>,
    }

    extern "Rust" {
        type Tree;
        fn new_tree() -> Box<Tree>;
        /// False if the tree nests too deeply.
        fn open(self: &mut Tree, kind: &str, text: &[u8], line: u32, column: u32) -> Result<bool>;
        fn close(self: &mut Tree);
        fn source(self: &Tree) -> Result<Vec<u8>>;
        fn shared_variables(file: &Tree, path: &[String], code: &Tree) -> Result<SharedVariables>;
        fn find_later_uses(code: &Tree, temporaries: &[String]) -> Result<LaterUses>;
        fn plain_source(parfor: &Tree) -> Result<Vec<u8>>;

        fn functions_with_options() -> Vec<String>;
        fn takes_options(called: &CxxString) -> bool;
        /// Empty unless the text of this argument is `Name=value`.
        fn option_in(argument: &CxxString) -> String;

        type HeaderRewriter;
        fn new_header_rewriter() -> Box<HeaderRewriter>;
        fn in_header(self: &HeaderRewriter) -> bool;
        /// Rewrites the first `length` bytes in place, and returns their new length.
        fn rewrite(self: &mut HeaderRewriter, buffer: &mut [u8], length: usize) -> usize;
    }
}

// SAFETY: the bridge above declares this type under this name, and C++ never holds one by value.
unsafe impl cxx::ExternType for Tree {
    type Id = cxx::type_id!("parhive::ffi::Tree");
    type Kind = cxx::kind::Opaque;
}

/// A parse tree, which C++ builds by opening and closing each node.
pub struct Tree(Builder);

pub fn new_tree() -> Box<Tree> {
    Box::new(Tree(Builder::default()))
}

fn malformed() -> Error {
    Error::new(
        ErrorId::Internal,
        "parhive has built a malformed syntax tree. Please report this bug.",
    )
}

impl Tree {
    pub fn open(&mut self, kind: &str, text: &[u8], line: u32, column: u32) -> Outcome<bool> {
        let kind = kind.parse().map_err(|_| malformed())?;
        Ok(self.0.open(Node { line, column, ..Node::new(kind, text, Vec::new()) }))
    }

    pub fn close(&mut self) {
        self.0.close();
    }

    pub fn root(&self) -> Outcome<&Node> {
        Ok(self.0.root().ok_or_else(malformed)?)
    }

    pub fn source(&self) -> Outcome<Vec<u8>> {
        guarded(|| Ok(print::print(self.root()?)))
    }
}

pub fn shared_variables(
    file: &Tree,
    path: &[String],
    code: &Tree,
) -> Outcome<ffi::SharedVariables> {
    guarded(|| {
        Ok(match nesting::shared_variables(file.root()?, path, code.root()?) {
            Ok(nesting::SharedVariables { needs_frames, variables }) => {
                let mirror =
                    |nesting::ParentVariable { depth, name }| ffi::ParentVariable { depth, name };
                let variables = variables.into_iter().map(mirror).collect();
                ffi::SharedVariables { refusal: String::new(), needs_frames, variables }
            }
            Err(refusal) => ffi::SharedVariables { refusal, ..Default::default() },
        })
    })
}

pub fn find_later_uses(code: &Tree, temporaries: &[String]) -> Outcome<ffi::LaterUses> {
    guarded(|| {
        let liveness::LaterUses { reads, open } = liveness::later_uses(code.root()?, temporaries);
        let mirror = |liveness::LaterRead { name, how }| ffi::LaterRead { name, how };
        Ok(ffi::LaterUses { reads: reads.into_iter().map(mirror).collect(), open })
    })
}

pub fn plain_source(parfor: &Tree) -> Outcome<Vec<u8>> {
    guarded(|| Ok(plan::plain_source(parfor.root()?)))
}

pub fn functions_with_options() -> Vec<String> {
    name_value::FUNCTIONS.map(String::from).into()
}

pub fn takes_options(called: &CxxString) -> bool {
    name_value::takes_options(&called.to_string_lossy())
}

pub fn option_in(argument: &CxxString) -> String {
    name_value::option_in(&argument.to_string_lossy()).unwrap_or_default().into()
}

pub struct HeaderRewriter(header::HeaderRewriter);

pub fn new_header_rewriter() -> Box<HeaderRewriter> {
    Box::new(HeaderRewriter(header::HeaderRewriter::default()))
}

impl HeaderRewriter {
    pub fn in_header(&self) -> bool {
        self.0.in_header()
    }

    pub fn rewrite(&mut self, buffer: &mut [u8], length: usize) -> usize {
        let mut rewritten = Vec::with_capacity(length);
        self.0.rewrite(&buffer[..length.min(buffer.len())], &mut rewritten);
        // If the buffer has no room, the header stays as it was, and Octave reports it.
        let Some(place) = buffer.get_mut(..rewritten.len()) else { return length };
        place.copy_from_slice(&rewritten);
        rewritten.len()
    }
}
