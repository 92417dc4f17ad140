//! Lists each use of a name in evaluation order, with what is known to be set at that point.

use std::collections::BTreeSet;

use crate::syntax::{Kind, Node};
use crate::{reduction, save};

pub type Names<'a> = BTreeSet<&'a str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// `x = ...`, which needs no earlier value.
    Set,
    /// `x(k) = ...`
    SetPart,
    /// `x += ...`, `x(k)++`
    Update,
}

#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub name: &'a str,
    pub access: Access,
    /// The name itself, or the `Index` that starts with it, or the string by which `save` names it.
    pub node: &'a Node,
    pub statement: &'a Node,
    /// Some path leads here without setting the name.
    pub maybe_unset: bool,
    /// Some path that leads here may have set the name.
    pub maybe_set: bool,
    pub in_anonymous: bool,
    /// The use is inside a branch, which may never run.
    pub in_branch: bool,
    /// The use is inside a `try` or an `unwind_protect`, so the code itself handles an error here.
    pub in_try: bool,
    /// The statement has the form of a reduction of this name.
    pub reduces: bool,
}

impl<'a> Use<'a> {
    pub fn writes(&self) -> bool {
        self.access != Access::Read
    }

    /// What follows the name: `(i)`, `.field` and so on.
    pub fn links(&self) -> &'a [Node] {
        if self.node.kind == Kind::Index { &self.node.children[1..] } else { &[] }
    }

    pub fn line(&self) -> u32 {
        self.statement.line
    }
}

/// Returns the uses in `code`, and the names that may still be unset at its end. The `watched`
/// names start unset.
pub fn uses<'a>(code: &'a Node, watched: Names<'a>) -> (Vec<Use<'a>>, Names<'a>) {
    let mut walk = Walk::new(code, watched, Names::new());
    walk.statement(code);
    walk.unset.append(&mut walk.unset_at_jump);
    (walk.found, walk.unset)
}

/// Like [`uses`], for the code around a loop: the `lost` names become unset at the `ThisLoop`.
pub fn uses_around<'a>(code: &'a Node, lost: Names<'a>) -> (Vec<Use<'a>>, Names<'a>) {
    let mut walk = Walk::new(code, Names::new(), lost);
    walk.statement(code);
    walk.unset.append(&mut walk.unset_at_return);
    (walk.found, walk.unset)
}

/// The names that `code` assigns as a whole.
pub fn assigned_names(code: &Node) -> Names<'_> {
    let mut names = Names::new();
    for node in code.descendants() {
        match (node.kind, node.children.first()) {
            (Kind::Assign | Kind::For | Kind::MultiAssign, Some(target)) => {
                names.extend(targets(target).iter().filter_map(Node::name));
            }
            (Kind::Prefix | Kind::Postfix, Some(target)) if matches!(node.word(), "++" | "--") => {
                names.extend(target.name());
            }
            (Kind::Try, _) if !node.text.is_empty() => names.extend([node.word()]),
            _ => {}
        }
    }
    names
}

fn targets(node: &Node) -> &[Node] {
    if node.kind == Kind::Row { &node.children } else { std::slice::from_ref(node) }
}

struct Walk<'a> {
    found: Vec<Use<'a>>,
    /// The names that may be unset at this point. It is empty in unreachable code, as after
    /// `continue`.
    unset: Names<'a>,
    unset_at_jump: Names<'a>,
    unset_at_return: Names<'a>,
    lost: Names<'a>,
    ever_set: Names<'a>,
    parameters: Vec<&'a str>,
    statement: &'a Node,
    reducing: Option<&'a str>,
    anonymous_depth: usize,
    branch_depth: usize,
    try_depth: usize,
}

impl<'a> Walk<'a> {
    fn new(code: &'a Node, unset: Names<'a>, lost: Names<'a>) -> Self {
        Self {
            found: Vec::new(),
            unset,
            unset_at_jump: Names::new(),
            unset_at_return: Names::new(),
            lost,
            ever_set: Names::new(),
            parameters: Vec::new(),
            statement: code,
            reducing: None,
            anonymous_depth: 0,
            branch_depth: 0,
            try_depth: 0,
        }
    }

    fn record(&mut self, name: &'a str, access: Access, node: &'a Node) {
        if matches!(name, "end" | "~") || self.parameters.contains(&name) {
            return;
        }
        self.found.push(Use {
            name,
            access,
            node,
            statement: self.statement,
            maybe_unset: self.unset.contains(name),
            maybe_set: self.ever_set.contains(name),
            in_anonymous: self.anonymous_depth > 0,
            in_branch: self.branch_depth > 0,
            in_try: self.try_depth > 0,
            reduces: self.reducing == Some(name),
        });
        if access == Access::Set {
            self.unset.remove(name);
            self.ever_set.insert(name);
        }
    }

    /// Walks code that may be skipped.
    fn optional(&mut self, walk: impl FnOnce(&mut Self)) {
        let mut before = self.unset.clone();
        walk(self);
        self.unset.append(&mut before);
    }

    fn statement(&mut self, node: &'a Node) {
        self.statement = node;
        match (node.kind, &node.children[..]) {
            (Kind::Block | Kind::Spmd, statements) => {
                statements.iter().for_each(|statement| self.statement(statement));
            }
            (Kind::Statement, [expression]) => {
                self.reducing = reduction::recognise(expression).map(|form| form.variable);
                self.expression(expression);
                self.reducing = None;
            }
            (Kind::If, clauses) => self.clauses(clauses),
            (Kind::Switch, [subject, cases @ ..]) => {
                self.expression(subject);
                self.clauses(cases);
            }
            (Kind::While, [condition, body]) => self.repeated(node, |walk| {
                walk.expression(condition);
                walk.statement(body);
            }),
            (Kind::DoUntil, [body, condition]) => self.repeated(node, |walk| {
                walk.statement(body);
                walk.statement = node;
                walk.expression(condition);
            }),
            (Kind::For, [target, range, body, limit @ ..]) => {
                self.expression(range);
                limit.iter().for_each(|limit| self.expression(limit));
                self.repeated(node, |walk| {
                    targets(target).iter().for_each(|target| walk.write(target, false));
                    walk.statement(body);
                });
            }
            (Kind::Try | Kind::Unwind, [body, handler]) => self.protected(node, body, handler),
            (Kind::Jump, _) if node.word() == "return" => {
                self.unset_at_return.append(&mut self.unset);
            }
            (Kind::Jump, _) => self.unset_at_jump.append(&mut self.unset),
            (Kind::Declare, items) => {
                for item in items {
                    item.children.iter().skip(1).for_each(|value| self.expression(value));
                    self.write(item.children.first().unwrap_or(item), false);
                }
            }
            (Kind::ThisLoop, _) => self.unset.extend(&self.lost),
            (Kind::Function, _) => {}
            _ => self.expression(node),
        }
    }

    fn clauses(&mut self, clauses: &'a [Node]) {
        let (mut after, outer_depth) = (Names::new(), self.branch_depth);
        for clause in clauses {
            self.statement = clause;
            let Some((body, condition)) = clause.children.split_last() else { continue };
            condition.iter().for_each(|condition| self.expression(condition));
            let passed_over = if condition.is_empty() { Names::new() } else { self.unset.clone() };
            self.branch_depth = outer_depth + 1;
            self.statement(body);
            after.append(&mut std::mem::replace(&mut self.unset, passed_over));
        }
        self.branch_depth = outer_depth;
        self.unset.append(&mut after);
    }

    fn repeated(&mut self, node: &'a Node, pass: impl Fn(&mut Self)) {
        self.ever_set.extend(assigned_names(node));
        let outer_jumps = std::mem::take(&mut self.unset_at_jump);
        // Only the loop that is being analysed unsets names. A second pass finds the uses that come
        // before it in the text, but after it in time.
        let holds_this_loop = node.descendants().any(|inner| inner.kind == Kind::ThisLoop);
        for _ in 0..=usize::from(holds_this_loop) {
            self.statement = node;
            self.optional(&pass);
            self.unset.append(&mut self.unset_at_jump);
        }
        self.unset_at_jump = outer_jumps;
    }

    fn protected(&mut self, node: &'a Node, body: &'a Node, handler: &'a Node) {
        let before = self.unset.clone();
        self.try_depth += 1;
        self.statement(body);
        self.try_depth -= 1;
        let mut after_body = self.unset.clone();
        self.unset.extend(before);
        if !node.text.is_empty() {
            self.statement = node;
            self.record(node.word(), Access::Set, node);
        }
        self.statement(handler);
        self.unset.append(&mut after_body);
    }

    fn expression(&mut self, node: &'a Node) {
        match (node.kind, &node.children[..]) {
            (Kind::Name, _) => self.record(node.word(), Access::Read, node),
            (Kind::Index, [base, links @ ..]) if base.kind == Kind::Name => {
                links.iter().for_each(|link| self.expression(link));
                self.record(base.word(), Access::Read, node);
                for variable in save::recognise(node).into_iter().flat_map(|call| call.variables) {
                    self.record(variable.word(), Access::Read, variable);
                }
            }
            (Kind::Assign, [target, value]) => {
                self.expression(value);
                self.write(target, node.word() != "=");
            }
            (Kind::MultiAssign, [row, value]) => {
                self.expression(value);
                row.children.iter().for_each(|target| self.write(target, false));
            }
            (Kind::Prefix | Kind::Postfix, [target]) if matches!(node.word(), "++" | "--") => {
                self.write(target, true);
            }
            // In a condition, Octave short-circuits `|` and `&` too.
            (Kind::Binary, [left, right]) if matches!(node.word(), "&&" | "||" | "&" | "|") => {
                self.expression(left);
                self.branch_depth += 1;
                self.optional(|walk| walk.expression(right));
                self.branch_depth -= 1;
            }
            (Kind::Anonymous, [parameters, body]) => {
                let outer = self.parameters.len();
                self.parameters.extend(parameters.declared_names());
                self.anonymous_depth += 1;
                self.expression(body);
                self.anonymous_depth -= 1;
                self.parameters.truncate(outer);
            }
            (_, children) => children.iter().for_each(|child| self.expression(child)),
        }
    }

    fn write(&mut self, target: &'a Node, updates: bool) {
        let target = target.ungrouped();
        let (base, links) = target.children.split_first().unwrap_or((target, &[]));
        links.iter().for_each(|link| self.expression(link));
        let access = match (updates, links) {
            (true, _) => Access::Update,
            (false, []) => Access::Set,
            (false, _) => Access::SetPart,
        };
        if let Some(name) = base.name() {
            self.record(name, access, target);
        }
    }
}
