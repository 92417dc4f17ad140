//! The function that is being analysed, and the terms that the parts of the analysis share.

use std::collections::BTreeSet;

use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use};

/// These read state that no declaration names.
pub const OUTSIDE_READS: [&str; 4] = ["getenv", "getappdata", "isappdata", "evalin"];

/// The kind of a lazy initialization: a statement that runs only when its guard, such as `if
/// isempty (x)`, finds some state missing. Each process may run it for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LazyInit {
    #[default]
    None,
    /// A set-up that does not depend on the arguments, or that makes something local to a process,
    /// such as an open file.
    SetUp,
    /// Keeps a value from the first call. That is right only if all workers keep the same value.
    FirstValue,
    /// Stores a result that the function can compute again from the same arguments.
    Cache,
    /// A cache by key that other code can read, so the client gets its entries too.
    Table,
}

/// A function's code, and which of its names are state.
pub struct FunctionCode<'a> {
    pub body: &'a Node,
    pub uses: Vec<Use<'a>>,
    pub persistents: Names<'a>,
    /// The persistent and global variables.
    pub state: Names<'a>,
    pub outputs: Names<'a>,
    pub parameters: Names<'a>,
}

impl<'a> FunctionCode<'a> {
    pub fn uses_in(&self, statements: &[Node]) -> Vec<&Use<'a>> {
        let inside = addresses(statements);
        self.uses
            .iter()
            .filter(|usage| inside.contains(&std::ptr::from_ref(usage.statement)))
            .collect()
    }

    pub fn assignments_to(&self, name: &str) -> impl Iterator<Item = &Use<'a>> {
        let assigns = move |usage: &&Use| usage.writes() && usage.statement.kind != Kind::Declare;
        self.uses.iter().filter(move |usage| usage.name == name).filter(assigns)
    }
}

pub fn addresses(statements: &[Node]) -> BTreeSet<*const Node> {
    statements.iter().flat_map(Node::descendants).map(std::ptr::from_ref).collect()
}

/// The right side of an assignment that is a statement.
pub fn value_of<'a>(write: &Use<'a>) -> Option<&'a Node> {
    write
        .statement
        .children
        .first()
        .filter(|_| write.statement.kind == Kind::Statement)?
        .children
        .get(1)
}

/// Whether the assignment reads what it assigns, or adds to its end.
pub fn accumulates(write: &Use, all: &[Use]) -> bool {
    let overlaps = |read: &Use| {
        let both = write.links().iter().zip(read.links());
        let mut fields = both.take_while(|(a, b)| a.kind == Kind::Field && b.kind == Kind::Field);
        fields.all(|(written, read)| written.text == read.text)
    };
    let same =
        |usage: &&Use| std::ptr::eq(usage.statement, write.statement) && usage.name == write.name;
    write.access == Access::Update
        || write.links().iter().any(|link| link.mentions("end"))
        || all.iter().filter(same).any(|read| !read.writes() && overlaps(read))
}
