//! Where the values of a function's variables may come from.

use super::{Code, OUTSIDE_READS};
use crate::syntax::{Kind, Node};
use crate::uses::{Names, Use, assigned_names};

/// What these return means something only in the process that called them.
const PROCESS_BOUND: [&str; 17] = [
    "fopen",
    "tempname",
    "tmpfile",
    "mkstemp",
    "popen",
    "popen2",
    "pipe",
    "getpid",
    "onCleanup",
    "javaObject",
    "figure",
    "waitbar",
    "tic",
    "cputime",
    "getCurrentTask",
    "labindex",
    "spmdIndex",
];

const DRAWS: [&str; 5] = ["rand", "randn", "randi", "randperm", "randg"];
/// A random number that becomes text is a name of the process's own.
const MAKES_TEXT: [&str; 5] = ["sprintf", "num2str", "char", "dec2hex", "int2str"];

pub struct Taint<'a> {
    /// The parameters, and the local variables that are computed from them.
    arguments: Names<'a>,
    /// Those, and whatever else may differ from one first call to another: what the arguments choose
    /// among, random numbers, and what is computed from them.
    varying: Names<'a>,
    process_bound: Names<'a>,
    /// What is state or reads it, and the variables that are computed from that.
    from_state: Names<'a>,
}

fn mentions_any(node: &Node, names: &Names) -> bool {
    node.descendants().any(|it| it.kind == Kind::Name && names.contains(it.word()))
}

/// The code that decides what an assignment stores.
fn source<'a>(write: &Use<'a>) -> &'a Node {
    match (write.statement.kind, &write.statement.children[..]) {
        (Kind::For, [_, range, ..]) => range,
        _ => write.statement,
    }
}

/// Adds the variables that `passes` and that are assigned from `names`, until there are no more.
fn spread<'a>(mut names: Names<'a>, code: &Code<'a>, passes: impl Fn(&str) -> bool) -> Names<'a> {
    let writes = code.uses.iter().filter(|it| it.writes() && passes(it.name));
    let writes: Vec<_> = writes.filter(|it| it.statement.kind != Kind::Declare).collect();
    loop {
        let before = names.len();
        for write in &writes {
            if !names.contains(write.name) && mentions_any(source(write), &names) {
                names.insert(write.name);
            }
        }
        if names.len() == before {
            return names;
        }
    }
}

/// The local variables that two branches on the `arguments` assign.
fn chosen_by<'a>(arguments: &Names, code: &Code<'a>) -> Names<'a> {
    let mut chosen = Names::new();
    for choice in code.body.descendants().filter(|it| matches!(it.kind, Kind::If | Kind::Switch)) {
        let conditions = |part: &'a Node| match part.kind {
            Kind::Clause => &part.children[..part.children.len() - 1],
            _ => std::slice::from_ref(part),
        };
        if choice.children.iter().flat_map(conditions).any(|it| mentions_any(it, arguments)) {
            chosen.append(&mut assigned_names(choice));
        }
    }
    chosen.retain(|name| !code.state.contains(name) && code.assignments_to(name).nth(1).is_some());
    chosen
}

impl<'a> Taint<'a> {
    pub(super) fn of(code: &Code<'a>) -> Self {
        let is_local = |name: &str| !code.state.contains(name);
        let arguments =
            spread(code.parameters.iter().copied().chain(["nargin"]).collect(), code, is_local);
        let is_function = |name: &&str| code.assignments_to(name).next().is_none();
        let process_bound = PROCESS_BOUND.into_iter().filter(is_function).collect();
        let mut varying = chosen_by(&arguments, code);
        varying.extend(&arguments);
        if !mentions_any(code.body, &MAKES_TEXT.into()) {
            varying.extend(DRAWS.into_iter().filter(is_function));
        }
        let state = code.state.iter().copied().chain(OUTSIDE_READS).collect();
        Self {
            arguments,
            varying: spread(varying, code, is_local),
            process_bound: spread(process_bound, code, |_| true),
            from_state: spread(state, code, |_| true),
        }
    }

    /// Whether two processes may get different values from it.
    pub fn varies(&self, node: &Node) -> bool {
        mentions_any(node, &self.varying)
    }

    pub fn has_state(&self, node: &Node) -> bool {
        mentions_any(node, &self.from_state)
    }

    pub fn is_argument(&self, name: &str) -> bool {
        self.arguments.contains(name)
    }

    pub fn belongs_to_process(&self, name: &str) -> bool {
        self.process_bound.contains(name)
    }

    /// Only what it reads counts, since a struct may hold a file id beside a setting.
    pub fn makes_for_process(&self, statement: &Node, code: &Code) -> bool {
        let uses = code.uses_in(std::slice::from_ref(statement));
        let is_source = |it: &&&Use| !it.writes() && !code.state.contains(it.name);
        uses.iter().filter(is_source).any(|it| self.belongs_to_process(it.name))
    }
}
