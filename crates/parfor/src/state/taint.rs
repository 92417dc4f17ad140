//! Taint analysis: finds where the values of a function's variables may come from.

use super::function::{FunctionCode, OUTSIDE_READS};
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

const RANDOM_FUNCTIONS: [&str; 5] = ["rand", "randn", "randi", "randperm", "randg"];
/// A random number that becomes text is taken for a name that is unique to the process.
const MAKES_TEXT: [&str; 5] = ["sprintf", "num2str", "char", "dec2hex", "int2str"];

pub struct Taint<'a> {
    /// The parameters, and the local variables that are computed from them.
    arguments: Names<'a>,
    /// The `arguments`, and whatever else may differ from one first call to another: variables that
    /// are set in a branch on the arguments, random numbers, and what is computed from them.
    varying: Names<'a>,
    process_bound: Names<'a>,
    /// The state, the functions that read state, and the variables that are computed from those.
    from_state: Names<'a>,
}

fn mentions_any(node: &Node, names: &Names) -> bool {
    node.descendants().any(|node| node.kind == Kind::Name && names.contains(node.word()))
}

/// The code that decides what an assignment stores.
fn source<'a>(write: &Use<'a>) -> &'a Node {
    match (write.statement.kind, &write.statement.children[..]) {
        (Kind::For, [_, range, ..]) => range,
        _ => write.statement,
    }
}

/// Adds each variable that is assigned from `names` and that `passes` accepts, until there are no
/// more.
fn propagate<'a>(
    mut names: Names<'a>,
    code: &FunctionCode<'a>,
    passes: impl Fn(&str) -> bool,
) -> Names<'a> {
    let writes = code.uses.iter().filter(|usage| usage.writes() && passes(usage.name));
    let writes: Vec<_> = writes.filter(|usage| usage.statement.kind != Kind::Declare).collect();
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
fn chosen_by<'a>(arguments: &Names, code: &FunctionCode<'a>) -> Names<'a> {
    let mut chosen = Names::new();
    for choice in
        code.body.descendants().filter(|node| matches!(node.kind, Kind::If | Kind::Switch))
    {
        let conditions = |part: &'a Node| match part.kind {
            Kind::Clause => &part.children[..part.children.len() - 1],
            _ => std::slice::from_ref(part),
        };
        if choice
            .children
            .iter()
            .flat_map(conditions)
            .any(|condition| mentions_any(condition, arguments))
        {
            chosen.append(&mut assigned_names(choice));
        }
    }
    chosen.retain(|name| !code.state.contains(name) && code.assignments_to(name).nth(1).is_some());
    chosen
}

impl<'a> Taint<'a> {
    pub(super) fn of(code: &FunctionCode<'a>) -> Self {
        let is_local = |name: &str| !code.state.contains(name);
        let arguments =
            propagate(code.parameters.iter().copied().chain(["nargin"]).collect(), code, is_local);
        let is_function = |name: &&str| code.assignments_to(name).next().is_none();
        let process_bound = PROCESS_BOUND.into_iter().filter(is_function).collect();
        let mut varying = chosen_by(&arguments, code);
        varying.extend(&arguments);
        if !mentions_any(code.body, &MAKES_TEXT.into()) {
            varying.extend(RANDOM_FUNCTIONS.into_iter().filter(is_function));
        }
        let state = code.state.iter().copied().chain(OUTSIDE_READS).collect();
        Self {
            arguments,
            varying: propagate(varying, code, is_local),
            process_bound: propagate(process_bound, code, |_| true),
            from_state: propagate(state, code, |_| true),
        }
    }

    /// Whether `node` may have different values in two processes.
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

    /// Whether the statement makes something local to its process. Only the functions and local
    /// variables that it reads count, since a persistent struct may hold a file id beside a
    /// setting.
    pub fn makes_for_process(&self, statement: &Node, code: &FunctionCode) -> bool {
        let uses = code.uses_in(std::slice::from_ref(statement));
        let is_source = |usage: &&&Use| !usage.writes() && !code.state.contains(usage.name);
        uses.iter().filter(is_source).any(|usage| self.belongs_to_process(usage.name))
    }
}
