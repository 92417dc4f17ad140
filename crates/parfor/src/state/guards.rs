//! Finds the `if` statements that run some code only while state is missing: a function's own set-up,
//! and its caches. What is not recognised here counts as an ordinary change, which is always safe.

use super::taint::Taint;
use super::{Code, Fill, OUTSIDE_READS, accumulates, addresses};
use crate::syntax::{Kind, Node};
use crate::uses::{Names, Use};

/// Each is true when what it looks for is there.
const FINDS: [&str; 16] = [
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
const SIZES: [&str; 5] = ["numel", "length", "size", "rows", "columns"];
/// These set what [`OUTSIDE_READS`] read.
const OUTSIDE_SETS: [&str; 4] = ["setenv", "putenv", "setappdata", "assignin"];
/// How many local variables may lie between a condition and the state that it tests.
const MOST_STEPS: usize = 3;

pub struct Guard<'a> {
    pub clause: &'a Node,
    /// The statements that run when the state is missing.
    pub region: &'a [Node],
    /// One for each of those.
    pub fills: Vec<Fill>,
    pub is_unproven: bool,
    /// The `if` and the statements after it in its block.
    pub onwards: &'a [Node],
    /// The assignments that only make a cache longer.
    pub upkeep: Vec<*const Node>,
}

/// A condition that holds when state is missing.
#[derive(Default)]
struct Miss<'a> {
    tested: Names<'a>,
    /// It compares the state with the arguments.
    is_keyed: bool,
    /// It compares the state with a constant, so it may be a state machine's.
    is_flag: bool,
    /// It compares by size, so the state may be a running maximum.
    is_ordered: bool,
    /// It may hold for another reason too.
    has_other_cause: bool,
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

struct Finder<'a, 'f> {
    code: &'f Code<'a>,
    taint: &'f Taint<'a>,
    /// The clause under study.
    clause: &'a Node,
}

pub(super) fn find<'a>(code: &Code<'a>, taint: &Taint<'a>) -> Vec<Guard<'a>> {
    let mut guards = Vec::new();
    for block in code.body.descendants().filter(|it| it.kind == Kind::Block) {
        for (at, command) in block.children.iter().enumerate().filter(|it| it.1.kind == Kind::If) {
            for (place, clause) in command.children.iter().enumerate() {
                let finder = Finder { code, taint, clause };
                guards.extend(finder.guard(&block.children[at..], &command.children[place + 1..]));
            }
        }
    }
    guards
}

fn returns(statements: &[Node]) -> bool {
    statements.last().is_some_and(|it| it.kind == Kind::Jump && it.word() == "return")
}

fn is_constant(node: &Node) -> bool {
    let node = node.ungrouped();
    node.kind == Kind::Literal || matches!(node.name(), Some("true" | "false"))
}

fn callee(node: &Node) -> Option<&str> {
    node.call().and_then(|(name, _)| name.last().copied())
}

impl<'a> Finder<'a, '_> {
    fn guard(&self, onwards: &'a [Node], later_clauses: &'a [Node]) -> Option<Guard<'a>> {
        let [condition, body] = &self.clause.children[..] else { return None };
        let taken = Some(&body.children[..]).filter(|_| self.taint.has_state(condition))?;
        let passed_over = match later_clauses {
            [] if returns(taken) => &onwards[1..],
            [last] if last.children.len() == 1 => &last.children[0].children,
            others => others,
        };
        let attempt = |holds: bool, region: &'a [Node], other: &'a [Node]| {
            let is_code = region.first()?.kind != Kind::Clause;
            let miss = self.miss(condition, holds, 0).filter(|_| is_code)?;
            self.judge(&miss, region, other, onwards)
        };
        attempt(true, taken, passed_over).or_else(|| attempt(false, passed_over, taken))
    }

    /// What `node` tests, if it has the value `holds` when state is missing.
    fn miss(&self, node: &'a Node, holds: bool, steps: usize) -> Option<Miss<'a>> {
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
                let is_size = callee(smaller).is_some_and(|it| SIZES.contains(&it));
                of_state(smaller)?;
                of_state(node)
                    .filter(|it| it.is_keyed)
                    .map(|it| Miss { is_ordered: !is_size, ..it })
            }
            _ if matches!(callee(node), Some("isempty" | "isnan")) => {
                of_state(node).filter(|_| holds)
            }
            _ if let (Some("any"), Some((_, [inner]))) = (callee(node), node.call())
                && matches!(inner.word(), "!=" | "~=") =>
            {
                self.miss(inner, holds, steps)
            }
            _ if callee(node).is_some_and(|it| FINDS.contains(&it) || it == "evalin") => {
                of_state(node).filter(|_| !holds)
            }
            _ if let Some(value) = node.name().and_then(|name| self.definition(name)) => {
                self.miss(value, holds, steps + 1).filter(|_| steps < MOST_STEPS)
            }
            _ => {
                let base = node.children.first().unwrap_or(node).name()?;
                self.code.state.contains(base).then_some(())?;
                of_state(node).map(|it| Miss { is_flag: true, ..it })
            }
        }
    }

    /// What a local variable was last assigned before the clause.
    fn definition(&self, name: &str) -> Option<&'a Node> {
        let before =
            self.code.uses.iter().take_while(|it| !std::ptr::eq(it.statement, self.clause));
        let last = before.filter(|it| it.name == name && it.writes()).last()?;
        let assignment =
            last.statement.children.first().filter(|_| !self.code.state.contains(name))?;
        let is_plain = last.statement.kind == Kind::Statement && !last.node.mentions("end");
        assignment.children.get(1).filter(|value| is_plain && !value.mentions(name))
    }

    /// The state that `node` looks at, directly or through local variables.
    fn test_of(&self, node: &'a Node) -> Option<Miss<'a>> {
        let (mut miss, mut nodes) = (Miss::default(), vec![node]);
        for _ in 0..=MOST_STEPS {
            let names = std::mem::take(&mut nodes).into_iter().flat_map(Node::descendants);
            for name in names.filter(|it| it.kind == Kind::Name).map(Node::word) {
                if self.code.state.contains(name) || OUTSIDE_READS.contains(&name) {
                    miss.tested.insert(name);
                }
                miss.is_keyed |= self.taint.is_argument(name);
                nodes.extend(self.definition(name));
            }
        }
        (!miss.tested.is_empty()).then_some(miss)
    }

    fn stores(&self, statements: &[Node]) -> Vec<&Use<'a>> {
        let mut all = self.code.uses_in(statements);
        all.retain(|it| it.writes() && self.code.state.contains(it.name));
        all.retain(|it| it.statement.kind != Kind::Declare);
        all
    }

    fn judge(
        &self,
        miss: &Miss<'a>,
        region: &'a [Node],
        other: &'a [Node],
        onwards: &'a [Node],
    ) -> Option<Guard<'a>> {
        let stores = self.stores(region);
        let is_guarded =
            |name: &str| miss.tested.contains(name) || stores.iter().any(|it| it.name == name);
        // What is missing at first and changes later is a total.
        let builds_on = |it: &&Use| is_guarded(it.name) && accumulates(it, &self.code.uses);
        if self.stores(other).iter().any(builds_on) {
            return None;
        }
        let sets_outside =
            self.code.uses_in(region).iter().any(|it| OUTSIDE_SETS.contains(&it.name));
        let is_direct = stores.iter().any(|it| miss.tested.contains(it.name))
            || sets_outside && miss.tested.iter().any(|it| OUTSIDE_READS.contains(it));
        if miss.is_flag && !(is_direct && self.is_set_only_in(&miss.tested, region)) {
            return None;
        }
        let (fills, upkeep) = match miss.is_keyed {
            true if is_direct && self.is_cache(miss, &stores, region, onwards) => {
                (vec![Fill::Cache; region.len()], self.upkeep(miss, &stores, region))
            }
            true => return None,
            false => (self.set_up(region, &stores), Vec::new()),
        };
        let is_unproven = !is_direct || miss.has_other_cause && !miss.is_keyed;
        Some(Guard { clause: self.clause, region, fills, is_unproven, onwards, upkeep })
    }

    /// Constants that come before the clause are first values, or a reset.
    fn is_set_only_in(&self, flags: &Names, region: &[Node]) -> bool {
        let (inside, uses) = (addresses(region), &self.code.uses);
        let clause = uses.iter().position(|it| std::ptr::eq(it.statement, self.clause));
        let assignments = uses.iter().enumerate().filter(|(_, it)| {
            it.writes() && flags.contains(it.name) && it.statement.kind != Kind::Declare
        });
        assignments.into_iter().all(|(at, it)| {
            let value = it.statement.children.first().and_then(|it| it.children.get(1));
            match inside.contains(&std::ptr::from_ref(it.statement)) {
                true => !accumulates(it, uses),
                false => Some(at) < clause && value.is_some_and(is_constant),
            }
        })
    }

    fn set_up(&self, region: &[Node], stores: &[&Use]) -> Vec<Fill> {
        let is_for_process = |it: &Node| self.taint.makes_for_process(it, self.code);
        let fill = |it: &Node| match self.taint.has_arguments(it) && !is_for_process(it) {
            true => Fill::FirstValue,
            false => Fill::SetUp,
        };
        // With no call among them, a flag only says that the arguments have been kept.
        let only_assigns = region.iter().all(|it| {
            it.children.first().is_some_and(|it| it.kind == Kind::Assign) && !is_for_process(it)
        });
        match only_assigns && stores.iter().any(|it| self.taint.has_arguments(it.statement)) {
            true => vec![Fill::FirstValue; region.len()],
            false => region.iter().map(fill).collect(),
        }
    }

    /// A cache gives back what it has stored. A store of results, or of numbers in the order of
    /// arrival, does not.
    fn is_cache(&self, miss: &Miss, stores: &[&Use], region: &[Node], onwards: &[Node]) -> bool {
        let is_stored = |name: &str| stores.iter().any(|it| it.name == name);
        let mut lookups = addresses(std::slice::from_ref(&self.clause.children[0]));
        for call in onwards.iter().flat_map(Node::descendants) {
            if callee(call).is_some_and(|it| SIZES.contains(&it) || FINDS.contains(&it)) {
                lookups.extend(call.descendants().map(std::ptr::from_ref));
            }
        }
        let is_lookup = |it: &Use| {
            lookups.contains(&std::ptr::from_ref(it.node))
                || it.links().first().is_some_and(|link| link.word() == "Count")
        };
        let is_in_store =
            |it: &Use| stores.iter().any(|to| std::ptr::eq(to.statement, it.statement));
        let mut reads = self.code.uses_in(onwards);
        reads.retain(|it| !it.writes() && is_stored(it.name));
        let numbers_arrivals = stores.iter().any(|store| {
            let value = store.statement.children.first().and_then(|it| it.children.get(1));
            let is_count = |read: &&Use| {
                let is_inside = |node: &Node| std::ptr::eq(node, read.node);
                let is_counter = |it: &&Use| it.name == read.name && is_counter(it, self.code);
                value.is_some_and(|it| it.descendants().any(is_inside))
                    && (is_lookup(read) || stores.iter().any(is_counter))
            };
            !store.links().is_empty() && reads.iter().any(is_count)
        });
        let reads_back = reads.iter().any(|it| !is_lookup(it) && !is_in_store(it));
        let is_hidden = !self.code.has_outputs
            && stores.iter().all(|it| self.code.persistents.contains(it.name))
            && !miss.is_ordered;
        (reads_back || is_hidden)
            && !numbers_arrivals
            && (!miss.is_ordered || self.grows_a_table(miss, region))
    }

    /// `if n > largest, table = build (n); largest = n; end`, unlike the search for a maximum.
    fn grows_a_table(&self, miss: &Miss, region: &[Node]) -> bool {
        let (inside, condition) = (self.code.uses_in(region), &self.clause.children[0]);
        let is_known = |name: &str| {
            !self.taint.is_argument(name)
                || condition.mentions(name)
                || inside.iter().any(|it| it.name == name && it.writes())
        };
        let inner = addresses(region);
        let is_told = |it: &Use| {
            !it.writes()
                && miss.tested.contains(it.name)
                && it.statement.kind != Kind::Clause
                && !inner.contains(&std::ptr::from_ref(it.statement))
        };
        miss.tested.is_subset(&self.code.persistents)
            && inside.iter().all(|it| is_known(it.name))
            && !self.code.uses.iter().any(is_told)
    }

    /// A counter is part of a cache only if the cache uses it.
    fn upkeep(&self, miss: &Miss, stores: &[&Use], region: &[Node]) -> Vec<*const Node> {
        let inside = self.code.uses_in(region);
        let is_used = |store: &Use| {
            let elsewhere = |it: &&Use| !std::ptr::eq(it.statement, store.statement);
            miss.tested.contains(store.name) && store.links().is_empty()
                || inside.iter().any(|it| elsewhere(it) && it.name == store.name && !it.writes())
        };
        let kept = stores.iter().filter(|it| !is_counter(it, self.code) || is_used(it));
        kept.map(|it| std::ptr::from_ref(it.node)).collect()
    }
}

/// `n++` or `n = n + 1`, unlike `list = [list, x]` or `list{end + 1} = x`.
fn is_counter(store: &Use, code: &Code) -> bool {
    let value = store.statement.children.first().and_then(|it| it.children.get(1));
    accumulates(store, &code.uses)
        && store.links().iter().all(|link| link.kind == Kind::Field)
        && (store.access == crate::uses::Access::Update
            || value.is_some_and(|it| it.ungrouped().kind == Kind::Binary))
}
