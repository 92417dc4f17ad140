//! What each statement of a function does to state that outlives the call: its global and persistent
//! variables. A worker follows these facts as it runs, and so learns what an iteration depends on.

mod caches;
mod guards;
pub mod ledger;
mod miss;
mod taint;

use std::collections::BTreeMap;

use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use, uses};
use guards::Guard;
use taint::Taint;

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

/// These read state that no declaration names.
const OUTSIDE_READS: [&str; 4] = ["getenv", "getappdata", "isappdata", "evalin"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    /// A guard's read, which leads to a fill if the state is missing.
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
    pub touch: Touch,
}

/// Why a statement that runs only when some state is missing may run in each process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    #[default]
    None,
    /// It takes nothing from the arguments, or makes what belongs to a process.
    SetUp,
    /// It keeps what the first call brings. That is right only if all workers keep the same.
    FirstValue,
    /// It stores what the function can compute again from the same arguments.
    Cache,
    /// A cache by key that other code can read, so the client gets its entries too.
    Table,
}

#[derive(Debug, Default)]
pub struct StatementFacts<'a> {
    pub uses: Vec<StateUse<'a>>,
    pub reads_all: bool,
    pub fill: Fill,
    /// The code does not show that the fill runs only once, so only what was missing counts as filled.
    pub is_unproven: bool,
    /// The fill assigns what the guard tests.
    pub is_direct: bool,
    /// The variables that the guard tests.
    pub tested: Vec<&'a str>,
    /// What the guard tests and what its fill assigns, which must stay in step.
    pub group: Vec<&'a str>,
    /// It is only a part of the statement that those describe.
    pub is_nested: bool,
}

#[derive(Debug, Default)]
pub struct FunctionFacts<'a> {
    /// By the statement's place among the function's [`Node::descendants`].
    pub statements: BTreeMap<usize, StatementFacts<'a>>,
    /// The persistent variables that a process sets up before any read, so that it needs no other
    /// process's set-up.
    pub private: Vec<&'a str>,
    /// Those of them that nothing but the set-up assigns.
    pub only_set_up: Vec<&'a str>,
}

/// A function's code, and which of its names are state.
struct Code<'a> {
    body: &'a Node,
    uses: Vec<Use<'a>>,
    persistents: Names<'a>,
    /// The persistent and global variables.
    state: Names<'a>,
    outputs: Names<'a>,
    parameters: Names<'a>,
}

impl<'a> Code<'a> {
    fn uses_in(&self, statements: &[Node]) -> Vec<&Use<'a>> {
        let inside = addresses(statements);
        self.uses.iter().filter(|it| inside.contains(&std::ptr::from_ref(it.statement))).collect()
    }

    fn assignments_to(&self, name: &str) -> impl Iterator<Item = &Use<'a>> {
        let assigns = move |it: &&Use| it.writes() && it.statement.kind != Kind::Declare;
        self.uses.iter().filter(move |it| it.name == name).filter(assigns)
    }
}

fn addresses(statements: &[Node]) -> std::collections::BTreeSet<*const Node> {
    statements.iter().flat_map(Node::descendants).map(std::ptr::from_ref).collect()
}

/// The right side of an assignment that is a statement.
fn value_of<'a>(write: &Use<'a>) -> Option<&'a Node> {
    write
        .statement
        .children
        .first()
        .filter(|_| write.statement.kind == Kind::Statement)?
        .children
        .get(1)
}

fn first_field<'a>(place: &Use<'a>) -> &'a str {
    place.links().first().filter(|link| link.kind == Kind::Field).map_or("", Node::word)
}

/// Whether the assignment reads what it assigns, or adds to its end.
fn accumulates(write: &Use, all: &[Use]) -> bool {
    let overlaps = |read: &Use| {
        let both = write.links().iter().zip(read.links());
        let mut fields = both.take_while(|(a, b)| a.kind == Kind::Field && b.kind == Kind::Field);
        fields.all(|(written, read)| written.text == read.text)
    };
    let same = |it: &&Use| std::ptr::eq(it.statement, write.statement) && it.name == write.name;
    write.access == Access::Update
        || write.links().iter().any(|link| link.mentions("end"))
        || all.iter().filter(same).any(|read| !read.writes() && overlaps(read))
}

/// `s = subsasgn (s, ...)` or `s = setfield (s, ...)`, which sets a part and builds on nothing.
fn sets_part_by_call(write: &Use) -> bool {
    let Some((callee, [whole, rest @ ..])) = value_of(write).and_then(Node::call) else {
        return false;
    };
    matches!(callee[..], ["subsasgn" | "setfield"])
        && whole.name() == Some(write.name)
        && !rest.iter().any(|it| it.mentions(write.name))
}

/// Whether the statement itself is the assignment, so that it has happened when the statement ends.
fn is_whole_statement(write: &Use) -> bool {
    let (Kind::Statement, [assignment]) = (write.statement.kind, &write.statement.children[..])
    else {
        return false;
    };
    matches!(assignment.kind, Kind::Assign | Kind::MultiAssign)
        && assignment.children[0].descendants().any(|it| std::ptr::eq(it, write.node))
}

/// `function` is a `Function`. `globals` are declared for it by other code.
pub fn analyse<'a>(function: &'a Node, globals: &'a [String]) -> FunctionFacts<'a> {
    let [outputs, parameters, body, ..] = &function.children[..] else {
        return FunctionFacts::default();
    };
    let declared = |kind: &'static str| {
        let all =
            body.descendants().filter(move |it| it.kind == Kind::Declare && it.word() == kind);
        all.flat_map(Node::declared_names)
    };
    let persistents: Names = declared("persistent").collect();
    let state = declared("global").chain(globals.iter().map(String::as_str));
    let code = Code {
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

    let places = statement_places(function);
    let mut facts = FunctionFacts::default();
    for place in code.uses.iter().filter(|it| it.statement.kind != Kind::Declare || !it.writes()) {
        let Some(&at) = places.get(&std::ptr::from_ref(place.statement)) else { continue };
        if code.state.contains(place.name) {
            facts.statements.entry(at).or_default().uses.extend(touches(place, &code, &guards));
        } else if REACH_BY_NAME.contains(&place.name) && reaches_variables(place) {
            facts.statements.entry(at).or_default().reads_all = true;
        }
    }
    for guard in &guards {
        for (statement, &fill) in guard.region.iter().zip(&guard.fills) {
            let is_statement =
                |it: &&Node| std::ptr::eq(*it, statement) || it.kind == Kind::Statement;
            for part in statement.descendants().filter(is_statement) {
                let it = facts.statements.entry(places[&std::ptr::from_ref(part)]).or_default();
                (it.fill, it.is_unproven) = (fill, guard.is_unproven);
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
        "load" => call.statement.children.first().is_some_and(|it| std::ptr::eq(it, call.node)),
        "exist" => arguments.get(1).and_then(Node::string).is_none_or(|kind| kind == "var"),
        _ => true,
    }
}

/// A clause counts as its `if` or `switch`.
fn statement_places(function: &Node) -> BTreeMap<*const Node, usize> {
    let mut places = BTreeMap::new();
    for (place, node) in function.descendants().enumerate() {
        places.entry(std::ptr::from_ref(node)).or_insert(place);
        let clauses = node.children.iter().filter(|it| it.kind == Kind::Clause);
        places.extend(clauses.map(|it| (std::ptr::from_ref(it), place)));
    }
    places
}

fn lookup_of(read: &Use, condition: &Node) -> Touch {
    let is_probe = |node: &Node| match node.call() {
        Some((name, [only])) => name == ["isempty"] && std::ptr::eq(only, read.node),
        _ => false,
    };
    if read.links().is_empty() && condition.descendants().any(is_probe) {
        Touch::Probe
    } else {
        Touch::Lookup
    }
}

fn touches<'a>(place: &Use<'a>, code: &Code<'a>, guards: &[Guard<'a>]) -> Vec<StateUse<'a>> {
    let (name, field) = (place.name, first_field(place));
    let as_use = |touch| StateUse { name, field, touch };
    let is_part_of = |guard: &&Guard| guard.upkeep.contains(&std::ptr::from_ref(place.node));
    if !place.writes() {
        let guard = guards.iter().find(|guard| std::ptr::eq(guard.clause, place.statement));
        vec![as_use(guard.map_or(Touch::Read, |it| lookup_of(place, &it.clause.children[0])))]
    } else if sets_part_by_call(place) {
        vec![as_use(Touch::Read)]
    } else if accumulates(place, &code.uses) && !guards.iter().any(|it| is_part_of(&it)) {
        vec![as_use(Touch::Read), as_use(Touch::Accumulate)]
    } else if place.access != Access::Update
        && place.links().len() == usize::from(!field.is_empty())
        && is_whole_statement(place)
    {
        vec![as_use(Touch::Set)]
    } else {
        vec![as_use(Touch::Read)]
    }
}

fn note_privacy<'a>(
    name: &'a str,
    code: &Code<'a>,
    guards: &[Guard<'a>],
    taint: &Taint,
    facts: &mut FunctionFacts<'a>,
) {
    let (mut in_set_up, mut dominated) = (addresses(&[]), addresses(&[]));
    for guard in guards {
        let own = guard.region.iter().zip(&guard.fills).filter(|(_, fill)| **fill == Fill::SetUp);
        let own: Vec<_> =
            own.flat_map(|(it, _)| it.descendants()).map(std::ptr::from_ref).collect();
        if code.assignments_to(name).any(|it| own.contains(&std::ptr::from_ref(it.statement))) {
            in_set_up.extend(own);
            dominated.append(&mut addresses(guard.onwards));
        }
    }
    let mut reads = code.uses.iter().filter(|it| it.name == name && !it.writes());
    if in_set_up.is_empty()
        || taint.belongs_to_process(name)
        || reads.all(|it| dominated.contains(&std::ptr::from_ref(it.statement)))
    {
        facts.private.push(name);
        if code.assignments_to(name).all(|it| in_set_up.contains(&std::ptr::from_ref(it.statement)))
        {
            facts.only_set_up.push(name);
        }
    }
}
