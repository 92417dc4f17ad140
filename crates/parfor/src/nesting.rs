//! Works out which variables a call to nested functions shares with their parents.

use std::collections::BTreeSet;

use crate::syntax::{Kind, Node};
use crate::uses::{Names, uses};

/// A variable of the function at `depth` in a chain of nested functions; 0 is the outermost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ParentVariable {
    pub depth: usize,
    pub name: String,
}

#[derive(Debug, Default)]
pub struct SharedVariables {
    /// The code calls a nested function, so the frames of its parents must exist.
    pub needs_frames: bool,
    pub variables: BTreeSet<ParentVariable>,
}

/// Finds the variables that `code` shares when it runs inside the function at `path` of `file`, a
/// block of functions. Fails if a nested function would change a shared variable.
pub fn shared_variables(
    file: &Node,
    path: &[String],
    code: &Node,
) -> Result<SharedVariables, String> {
    let mut chain: Vec<&Node> = Vec::new();
    for name in path {
        chain.extend(nested_in(chain.last().unwrap_or(&file), name));
    }
    // Code on a worker runs one level deeper, where Octave binds such a handle to the wrong frame.
    let outer = &chain[..chain.len().saturating_sub(1)];
    for handle in code.descendants().filter(|node| node.kind == Kind::Handle) {
        if outer.iter().any(|parent| nested_in(parent, handle.word()).is_some()) {
            return Err(format!(
                "a nested function makes the handle @{} there. Make it beforehand, and keep it in a \
                 variable.",
                handle.word()
            ));
        }
    }
    let mut search = Search { live: &chain, seen: Vec::new(), found: SharedVariables::default() };
    search.calls(&chain, code)?;
    Ok(search.found)
}

fn nested_in<'a>(parent: &'a Node, name: &str) -> Option<&'a Node> {
    parent.children.iter().find(|node| node.kind == Kind::Function && node.word() == name)
}

fn is_formal(function: &Node, name: &str) -> bool {
    function.children[..2].iter().flat_map(Node::declared_names).any(|formal| formal == name)
}

/// The depth in `chain` of the function that owns the variable `name` of its last function.
fn owner(chain: &[&Node], name: &str) -> usize {
    let nearest_formal = chain.iter().rposition(|function| is_formal(function, name));
    nearest_formal
        .or_else(|| chain.iter().position(|function| function.children[2].mentions(name)))
        .unwrap_or(chain.len())
}

struct Search<'a> {
    /// The functions whose frames exist already.
    live: &'a [&'a Node],
    seen: Vec<&'a Node>,
    found: SharedVariables,
}

impl<'a> Search<'a> {
    fn calls(&mut self, chain: &[&'a Node], code: &Node) -> Result<(), String> {
        let named = code.descendants().filter(|node| {
            matches!(node.kind, Kind::Name | Kind::Handle) || node.string().is_some()
        });
        for name in named.map(Node::word) {
            let callee = (0..chain.len()).rev().find_map(|k| Some((k, nested_in(chain[k], name)?)));
            if let Some((parent, callee)) = callee
                && !self.seen.iter().any(|seen| std::ptr::eq(*seen, callee))
            {
                self.seen.push(callee);
                self.enter(&[&chain[..=parent], &[callee]].concat())?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, chain: &[&'a Node]) -> Result<(), String> {
        self.found.needs_frames = true;
        let (function, parents) = (chain[chain.len() - 1], &chain[..chain.len() - 1]);
        let live =
            parents.iter().zip(self.live).take_while(|(a, b)| std::ptr::eq(**a, **b)).count();
        for usage in uses(&function.children[2], Names::new()).0 {
            let depth = owner(chain, usage.name);
            if depth < live && usage.writes() {
                return Err(format!(
                    "the nested function '{}' changes '{}' at line {}, which it shares with its \
                     parent. Return that value instead.",
                    function.word(),
                    usage.name,
                    usage.line()
                ));
            } else if depth < live {
                self.found.variables.insert(ParentVariable { depth, name: usage.name.into() });
            }
        }
        self.calls(chain, &function.children[2])
    }
}
