//! Recognises the conditions that hold when state is missing.

use super::function::{FunctionCode, OUTSIDE_READS};
use super::taint::Taint;
use crate::syntax::{Kind, Node};
use crate::uses::Names;

/// Functions that return true when what they look for is present.
pub const PRESENCE_TESTS: [&str; 16] = [
    "isKey",
    "isfield",
    "ismember",
    "isequal",
    "isequaln",
    "strcmp",
    "strcmpi",
    "isstruct",
    "iscell",
    "isobject",
    "isa",
    "ischar",
    "any",
    "all",
    "exist",
    "isappdata",
];
pub const SIZES: [&str; 5] = ["numel", "length", "size", "rows", "columns"];
/// How many local variables may lie between a condition and the state that it tests.
const MAX_STEPS: usize = 3;

/// A condition that holds when state is missing.
#[derive(Default)]
pub struct Miss<'a> {
    pub tested: Names<'a>,
    /// The condition compares the state with the function's arguments.
    pub is_keyed: bool,
    /// The condition compares the state with a constant, so it may belong to a state machine.
    pub is_flag: bool,
    /// The condition is an inequality, so the state may be a running maximum.
    pub is_ordered: bool,
    /// The condition may also hold when the state is present.
    pub has_other_cause: bool,
}

impl Miss<'_> {
    fn join(mut self, mut other: Self) -> Self {
        self.tested.append(&mut other.tested);
        self.is_keyed |= other.is_keyed;
        self.is_flag &= other.is_flag;
        self.is_ordered |= other.is_ordered;
        self.has_other_cause |= other.has_other_cause;
        self
    }
}

/// One clause of an `if`, in its function.
pub(super) struct Clause<'a, 'f> {
    pub code: &'f FunctionCode<'a>,
    pub taint: &'f Taint<'a>,
    pub clause: &'a Node,
}

pub fn is_constant(node: &Node) -> bool {
    let node = node.ungrouped();
    node.kind == Kind::Literal || matches!(node.name(), Some("true" | "false"))
}

pub fn callee(node: &Node) -> Option<&str> {
    node.call().and_then(|(name, _)| name.last().copied())
}

impl<'a> Clause<'a, '_> {
    /// Describes the condition `node`, if its value is `holds` when state is missing. `steps`
    /// counts the local variables that were followed to reach it.
    pub fn miss(&self, node: &'a Node, holds: bool, steps: usize) -> Option<Miss<'a>> {
        let node = node.ungrouped();
        let of_state = |node| self.test_of(node);
        match (node.kind, node.word(), &node.children[..]) {
            (Kind::Prefix, "!" | "~", [inner]) => self.miss(inner, !holds, steps),
            (Kind::Binary, operator @ ("||" | "|" | "&&" | "&"), [left, right]) => {
                let needs_one = operator.starts_with('|') == holds;
                match (self.miss(left, holds, steps), self.miss(right, holds, steps)) {
                    (Some(left), Some(right)) => Some(left.join(right)),
                    (Some(one), None) | (None, Some(one)) => {
                        Some(Miss { has_other_cause: one.has_other_cause || needs_one, ..one })
                    }
                    (None, None) => None,
                }
            }
            (Kind::Binary, operator @ ("==" | "!=" | "~="), [left, right]) => {
                let is_flag = is_constant(left) || is_constant(right);
                let miss = of_state(node).filter(|_| is_flag || (operator == "==") != holds)?;
                Some(Miss { is_flag, ..miss })
            }
            (Kind::Binary, operator @ ("<" | "<=" | ">" | ">="), [left, right]) => {
                let smaller = if operator.starts_with('<') == holds { left } else { right };
                let is_size = callee(smaller).is_some_and(|name| SIZES.contains(&name));
                of_state(smaller)?;
                of_state(node)
                    .filter(|miss| miss.is_keyed)
                    .map(|miss| Miss { is_ordered: !is_size, ..miss })
            }
            _ if matches!(callee(node), Some("isempty" | "isnan")) => {
                of_state(node).filter(|_| holds)
            }
            _ if let (Some("any"), Some((_, [inner]))) = (callee(node), node.call())
                && matches!(inner.word(), "!=" | "~=") =>
            {
                self.miss(inner, holds, steps)
            }
            _ if callee(node)
                .is_some_and(|name| PRESENCE_TESTS.contains(&name) || name == "evalin") =>
            {
                of_state(node).filter(|_| !holds)
            }
            _ if let Some(value) = node.name().and_then(|name| self.definition(name)) => {
                self.miss(value, holds, steps + 1).filter(|_| steps < MAX_STEPS)
            }
            _ => {
                let base = node.children.first().unwrap_or(node).name()?;
                self.code.state.contains(base).then_some(())?;
                of_state(node).map(|miss| Miss { is_flag: true, ..miss })
            }
        }
    }

    /// What a local variable was last assigned before the clause.
    fn definition(&self, name: &str) -> Option<&'a Node> {
        let before =
            self.code.uses.iter().take_while(|usage| !std::ptr::eq(usage.statement, self.clause));
        let last = before.filter(|usage| usage.name == name && usage.writes()).last()?;
        let assignment =
            last.statement.children.first().filter(|_| !self.code.state.contains(name))?;
        let is_plain = last.statement.kind == Kind::Statement && !last.node.mentions("end");
        assignment.children.get(1).filter(|value| is_plain && !value.mentions(name))
    }

    /// The state that `node` looks at, directly or through local variables.
    fn test_of(&self, node: &'a Node) -> Option<Miss<'a>> {
        let (mut miss, mut nodes) = (Miss::default(), vec![node]);
        for _ in 0..=MAX_STEPS {
            let names = std::mem::take(&mut nodes).into_iter().flat_map(Node::descendants);
            for name in names.filter(|node| node.kind == Kind::Name).map(Node::word) {
                if self.code.state.contains(name) || OUTSIDE_READS.contains(&name) {
                    miss.tested.insert(name);
                }
                miss.is_keyed |= self.taint.is_argument(name);
                nodes.extend(self.definition(name));
            }
        }
        (!miss.tested.is_empty()).then_some(miss)
    }
}
