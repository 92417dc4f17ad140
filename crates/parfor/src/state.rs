//! Finds what each statement of a function does to shared state: its global and persistent
//! variables. A worker applies these facts as it runs, and so learns what an iteration depends on.

mod caches;
pub mod change_set;
mod function;
mod guards;
mod miss;
mod taint;

use std::collections::BTreeMap;

use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use, uses};
pub use function::LazyInit;
use function::{FunctionCode, accumulates, addresses, value_of};
use guards::Guard;
use taint::Taint;

/// The advice that ends the message when shared state makes a loop run serially.
pub const PRIVATE_STATE_ADVICE: &str =
    "If each worker may change its own copy, run parhive.settings ('SharedState', 'private').";

/// These may read any variable of their caller.
const REACH_BY_NAME: [&str; 11] = [
    "eval",
    "evalc",
    "exist",
    "who",
    "whos",
    "save",
    "load",
    "clear",
    "clearvars",
    "run",
    "source",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateAccess {
    Read,
    /// A guard's read, which leads to a lazy init if the state is missing.
    Lookup,
    /// A guard's `isempty` of the whole variable.
    Probe,
    /// An assignment that needs nothing of the old value.
    Set,
    /// An assignment that builds on the old value.
    Accumulate,
}

#[derive(Debug, PartialEq)]
pub struct StateUse<'a> {
    pub name: &'a str,
    /// Empty for the whole variable.
    pub field: &'a str,
    pub access: StateAccess,
}

#[derive(Debug, Default)]
pub struct StatementFacts<'a> {
    pub uses: Vec<StateUse<'a>>,
    /// The statement may read any variable by name, as `eval` does.
    pub reads_all: bool,
    pub lazy_init: LazyInit,
    /// The code does not prove that the lazy init runs only once, so only what was missing counts
    /// as initialized.
    pub is_unproven: bool,
    /// The lazy init assigns what the guard tests.
    pub is_direct: bool,
    /// The variables that the guard tests.
    pub tested: Vec<&'a str>,
    /// The variables that the guard tests and that its lazy init assigns, which must stay
    /// consistent.
    pub group: Vec<&'a str>,
    /// The statement is nested inside the lazy init that the fields above describe.
    pub is_nested: bool,
}

#[derive(Debug, Default)]
pub struct FunctionFacts<'a> {
    /// The key is the statement's index among the function's [`Node::descendants`].
    pub statements: BTreeMap<usize, StatementFacts<'a>>,
    /// The persistent variables that a process sets up before any read, so that it needs no other
    /// process's set-up.
    pub private: Vec<&'a str>,
    /// The `private` variables that only the set-up assigns.
    pub only_set_up: Vec<&'a str>,
}

fn first_field<'a>(usage: &Use<'a>) -> &'a str {
    usage.links().first().filter(|link| link.kind == Kind::Field).map_or("", Node::word)
}

/// `s = subsasgn (s, ...)` or `s = setfield (s, ...)`, which sets a part and builds on nothing.
fn sets_part_by_call(write: &Use) -> bool {
    let Some((callee, [whole, rest @ ..])) = value_of(write).and_then(Node::call) else {
        return false;
    };
    matches!(callee[..], ["subsasgn" | "setfield"])
        && whole.name() == Some(write.name)
        && !rest.iter().any(|node| node.mentions(write.name))
}

/// Whether the statement itself is the assignment, so that it has happened when the statement ends.
fn is_whole_statement(write: &Use) -> bool {
    let (Kind::Statement, [assignment]) = (write.statement.kind, &write.statement.children[..])
    else {
        return false;
    };
    matches!(assignment.kind, Kind::Assign | Kind::MultiAssign)
        && assignment.children[0].descendants().any(|node| std::ptr::eq(node, write.node))
}

/// Analyses a `Function` node. `globals` are names that other code has declared global for it.
pub fn analyse<'a>(function: &'a Node, globals: &'a [String]) -> FunctionFacts<'a> {
    let [outputs, parameters, body, ..] = &function.children[..] else {
        return FunctionFacts::default();
    };
    let declared = |kind: &'static str| {
        let all = body
            .descendants()
            .filter(move |node| node.kind == Kind::Declare && node.word() == kind);
        all.flat_map(Node::declared_names)
    };
    let persistents: Names = declared("persistent").collect();
    let state = declared("global").chain(globals.iter().map(String::as_str));
    let code = FunctionCode {
        body,
        uses: uses(body, Names::new()).0,
        state: state.chain(persistents.iter().copied()).collect(),
        persistents,
        outputs: outputs.declared_names().collect(),
        parameters: parameters.declared_names().collect(),
    };
    let taint = Taint::of(&code);
    // A loop's body has no parameters, so nothing tells what varies in it.
    let guards = if globals.is_empty() { guards::find(&code, &taint) } else { Vec::new() };

    let indices = statement_indices(function);
    let mut facts = FunctionFacts::default();
    for usage in
        code.uses.iter().filter(|usage| usage.statement.kind != Kind::Declare || !usage.writes())
    {
        let Some(&index) = indices.get(&std::ptr::from_ref(usage.statement)) else { continue };
        if code.state.contains(usage.name) {
            facts
                .statements
                .entry(index)
                .or_default()
                .uses
                .extend(accesses_of(usage, &code, &guards));
        } else if REACH_BY_NAME.contains(&usage.name) && reaches_variables(usage) {
            facts.statements.entry(index).or_default().reads_all = true;
        }
    }
    for guard in &guards {
        for (statement, &lazy_init) in guard.region.iter().zip(&guard.lazy_inits) {
            let is_statement =
                |node: &&Node| std::ptr::eq(*node, statement) || node.kind == Kind::Statement;
            for part in statement.descendants().filter(is_statement) {
                let it = facts.statements.entry(indices[&std::ptr::from_ref(part)]).or_default();
                (it.lazy_init, it.is_unproven) = (lazy_init, guard.is_unproven);
                it.is_direct = guard.is_direct;
                it.group = guard.group.iter().copied().collect();
                it.tested = guard.tested.iter().copied().collect();
                it.is_nested = !std::ptr::eq(part, statement);
            }
        }
    }
    for &name in &code.persistents {
        note_privacy(name, &code, &guards, &taint, &mut facts);
    }
    facts
}

fn reaches_variables(call: &Use) -> bool {
    let arguments = call.links().first().map_or(&[][..], |link| &link.children);
    match call.name {
        "load" => call.statement.children.first().is_some_and(|node| std::ptr::eq(node, call.node)),
        "exist" => arguments.get(1).and_then(Node::string).is_none_or(|kind| kind == "var"),
        _ => true,
    }
}

/// Maps each node to its index among the descendants. A clause gets that of its `if` or `switch`.
fn statement_indices(function: &Node) -> BTreeMap<*const Node, usize> {
    let mut indices = BTreeMap::new();
    for (index, node) in function.descendants().enumerate() {
        indices.entry(std::ptr::from_ref(node)).or_insert(index);
        let clauses = node.children.iter().filter(|node| node.kind == Kind::Clause);
        indices.extend(clauses.map(|clause| (std::ptr::from_ref(clause), index)));
    }
    indices
}

fn lookup_of(read: &Use, condition: &Node) -> StateAccess {
    let is_probe = |node: &Node| match node.call() {
        Some((name, [only])) => name == ["isempty"] && std::ptr::eq(only, read.node),
        _ => false,
    };
    if read.links().is_empty() && condition.descendants().any(is_probe) {
        StateAccess::Probe
    } else {
        StateAccess::Lookup
    }
}

fn accesses_of<'a>(
    usage: &Use<'a>,
    code: &FunctionCode<'a>,
    guards: &[Guard<'a>],
) -> Vec<StateUse<'a>> {
    let (name, field) = (usage.name, first_field(usage));
    let as_use = |access| StateUse { name, field, access };
    let is_part_of = |guard: &&Guard| guard.maintenance.contains(&std::ptr::from_ref(usage.node));
    if !usage.writes() {
        let guard = guards.iter().find(|guard| std::ptr::eq(guard.clause, usage.statement));
        vec![as_use(
            guard.map_or(StateAccess::Read, |guard| lookup_of(usage, &guard.clause.children[0])),
        )]
    } else if sets_part_by_call(usage) {
        vec![as_use(StateAccess::Read)]
    } else if accumulates(usage, &code.uses) && !guards.iter().any(|guard| is_part_of(&guard)) {
        vec![as_use(StateAccess::Read), as_use(StateAccess::Accumulate)]
    } else if usage.access != Access::Update
        && usage.links().len() == usize::from(!field.is_empty())
        && is_whole_statement(usage)
    {
        vec![as_use(StateAccess::Set)]
    } else {
        vec![as_use(StateAccess::Read)]
    }
}

/// Adds the persistent variable `name` to `facts.private` and `facts.only_set_up`, if it qualifies.
fn note_privacy<'a>(
    name: &'a str,
    code: &FunctionCode<'a>,
    guards: &[Guard<'a>],
    taint: &Taint,
    facts: &mut FunctionFacts<'a>,
) {
    let (mut in_set_up, mut dominated) = (addresses(&[]), addresses(&[]));
    for guard in guards {
        let own = guard
            .region
            .iter()
            .zip(&guard.lazy_inits)
            .filter(|(_, lazy_init)| **lazy_init == LazyInit::SetUp);
        let own: Vec<_> =
            own.flat_map(|(it, _)| it.descendants()).map(std::ptr::from_ref).collect();
        if code.assignments_to(name).any(|usage| own.contains(&std::ptr::from_ref(usage.statement)))
        {
            in_set_up.extend(own);
            dominated.append(&mut addresses(guard.onwards));
        }
    }
    let mut reads = code.uses.iter().filter(|usage| usage.name == name && !usage.writes());
    if in_set_up.is_empty()
        || taint.belongs_to_process(name)
        || reads.all(|usage| dominated.contains(&std::ptr::from_ref(usage.statement)))
    {
        facts.private.push(name);
        if code
            .assignments_to(name)
            .all(|usage| in_set_up.contains(&std::ptr::from_ref(usage.statement)))
        {
            facts.only_set_up.push(name);
        }
    }
}
