//! Finds the variables that go into an spmd block and those that come out, and writes its code.

use std::collections::BTreeMap;

use crate::header::SPMD_HEADER;
use crate::plan::function_of;
use crate::print::print;
use crate::syntax::{Kind, Node};
use crate::transparency::{Violation, check_call};
use crate::uses::{Access, Names, uses};
use crate::workspace::Workspace;

pub struct Plan {
    /// The body's first statement holds the block's arguments, as in `spmd (2)`.
    pub has_header: bool,
    /// The source of a function named [`crate::plan::BODY_NAME`].
    pub source: Vec<u8>,
    /// The client's variables that the block may need. The flag is true if the block reads the
    /// variable before any statement could have set it.
    pub inputs: BTreeMap<String, bool>,
    pub outputs: Vec<String>,
}

/// Whether `statement` holds the block's arguments. In code that was parsed before the package was
/// loaded, `spmd (n)` was not rewritten, so `(n)` is a statement on the block's own line.
fn is_header(block: &Node, statement: &Node) -> bool {
    let (Kind::Statement, [expression]) = (statement.kind, &statement.children[..]) else {
        return false;
    };
    expression.call().is_some_and(|(name, _)| name == [SPMD_HEADER])
        || expression.kind == Kind::Group && statement.line == block.line
}

fn check_statements(node: &Node, in_loop: bool) -> Result<(), String> {
    let (word, line) = (node.word(), node.line);
    match node.kind {
        Kind::Jump if word == "return" || !in_loop => Err(format!(
            "'{word}' at line {line} would leave it. Set a variable, and act on that after the block."
        )),
        Kind::Declare => Err(format!(
            "line {line} declares '{}' {word}. Move that into a function, where each worker has its own.",
            node.declared_names().next().unwrap_or_default()
        )),
        Kind::Function => Err(format!("it defines the function '{word}'. Define it elsewhere.")),
        Kind::Spmd => Err(format!(
            "it holds another spmd block, at line {line}. Remove that, or move it into a function."
        )),
        kind => {
            let in_loop = in_loop || matches!(kind, Kind::For | Kind::While | Kind::DoUntil);
            node.children.iter().try_for_each(|child| check_statements(child, in_loop))
        }
    }
}

/// Plans the `Spmd` node `block`, or says why it cannot run and how to fix that.
pub fn plan(block: &Node, workspace: &impl Workspace) -> Result<Plan, String> {
    let statements = &block.children[0].children;
    let has_header = statements.first().is_some_and(|first| is_header(block, first));
    let body = Node::new(Kind::Block, "", statements[usize::from(has_header)..].into());
    check_statements(&body, false)?;
    let written: Names = uses(&body, Names::new())
        .0
        .iter()
        .filter(|usage| usage.writes())
        .map(|usage| usage.name)
        .collect();
    let (all, maybe_unset) = uses(&body, written.clone());
    let (mut inputs, mut seen) = (BTreeMap::new(), Names::new());
    for usage in &all {
        let (name, is_first) = (usage.name, seen.insert(usage.name));
        if written.contains(name) || workspace.variable(name).is_some() {
            if usage.access != Access::Set && (usage.maybe_unset || is_first) {
                inputs.entry(name).or_insert(is_first);
            }
        } else if usage.name == "exist" {
            let asked = check_call(usage, &Names::new(), workspace).map_err(Violation::in_block)?;
            asked.map(|name| inputs.entry(name).or_insert(!written.contains(name)));
        } else {
            check_call(usage, &written, workspace).map_err(Violation::in_block)?;
        }
    }
    // A worker that does not set such a variable keeps its earlier value, so that is an input.
    maybe_unset.into_iter().for_each(|name| _ = inputs.entry(name).or_insert(false));
    let inputs = inputs.into_iter().filter(|(name, _)| workspace.variable(name).is_some());
    Ok(Plan {
        has_header,
        inputs: inputs.map(|(name, is_needed)| (name.into(), is_needed)).collect(),
        outputs: written.into_iter().map(String::from).collect(),
        source: print(&function_of(body)),
    })
}
