//! Where the values of a function's variables may come from.

use super::{Code, OUTSIDE_READS};
use crate::syntax::{Kind, Node};
use crate::uses::{Names, Use};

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

pub struct Taint<'a> {
    /// The parameters, and the local variables that are computed from them.
    arguments: Names<'a>,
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

impl<'a> Taint<'a> {
    pub(super) fn of(code: &Code<'a>, parameters: &'a Node) -> Self {
        let arguments = parameters.declared_names().chain(["nargin"]).collect();
        let is_variable = |name: &&str| code.assignments_to(name).next().is_some();
        let process_bound = PROCESS_BOUND.into_iter().filter(|it| !is_variable(it)).collect();
        Self {
            arguments: spread(arguments, code, |name| !code.state.contains(name)),
            process_bound: spread(process_bound, code, |_| true),
            from_state: spread(
                code.state.iter().copied().chain(OUTSIDE_READS).collect(),
                code,
                |_| true,
            ),
        }
    }

    pub fn has_arguments(&self, node: &Node) -> bool {
        mentions_any(node, &self.arguments)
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
