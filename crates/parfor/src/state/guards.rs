//! Finds guards: the `if` statements that run some code only while state is missing, such as a
//! function's own set-up and its caches. What is not recognised here counts as an ordinary change,
//! which is always safe.

use std::collections::BTreeSet;

use super::function::{FunctionCode, LazyInit, OUTSIDE_READS, accumulates, addresses, value_of};
use super::miss::{Clause, Miss, is_constant};
use super::taint::Taint;
use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use};

/// These set what [`OUTSIDE_READS`] read.
const OUTSIDE_SETS: [&str; 4] = ["setenv", "putenv", "setappdata", "assignin"];

pub struct Guard<'a> {
    pub clause: &'a Node,
    /// The statements that run when the state is missing.
    pub region: &'a [Node],
    /// The kind of each statement in `region`.
    pub lazy_inits: Vec<LazyInit>,
    pub is_unproven: bool,
    pub is_direct: bool,
    pub tested: Names<'a>,
    /// The `tested` variables, and those that the region assigns.
    pub group: Names<'a>,
    /// The `if` and the statements after it in its block.
    pub onwards: &'a [Node],
    /// The assignments that only make a cache longer.
    pub maintenance: Vec<*const Node>,
}

pub(super) fn find<'a>(code: &FunctionCode<'a>, taint: &Taint<'a>) -> Vec<Guard<'a>> {
    let mut guards = Vec::new();
    for block in code.body.descendants().filter(|node| node.kind == Kind::Block) {
        for (at, command) in
            block.children.iter().enumerate().filter(|entry| entry.1.kind == Kind::If)
        {
            for (position, clause) in command.children.iter().enumerate() {
                let finder = Clause { code, taint, clause };
                guards
                    .extend(finder.guard(&block.children[at..], &command.children[position + 1..]));
            }
        }
    }
    guards
}

fn is_assignment(statement: &Node) -> bool {
    statement.kind == Kind::Statement && statement.children[0].kind == Kind::Assign
}

fn returns(statements: &[Node]) -> bool {
    statements.last().is_some_and(|node| node.kind == Kind::Jump && node.word() == "return")
}

impl<'a> Clause<'a, '_> {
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
            self.classify(&miss, region, other, onwards)
        };
        attempt(true, taken, passed_over)
            .or_else(|| attempt(false, passed_over, taken))
            .or_else(|| self.stored_on_both_paths(condition, taken, onwards))
    }

    /// Recognises a cache of the last call: `if isequal (key, last_key), y = last_y; else ... end`,
    /// and later `last_key = key; last_y = y`.
    fn stored_on_both_paths(
        &self,
        condition: &'a Node,
        hit: &[Node],
        onwards: &'a [Node],
    ) -> Option<Guard<'a>> {
        let miss =
            self.miss(condition, false, 0).filter(|miss| miss.is_keyed && !miss.is_ordered)?;
        let is_store = |node: &Node| {
            is_assignment(node) && !self.stores(std::slice::from_ref(node)).is_empty()
        };
        let (between, rest) = onwards[1..].split_at(onwards[1..].iter().position(is_store)?);
        let region = &rest[..rest.iter().take_while(|statement| is_store(statement)).count()];
        let stores = self.stores(region);
        let group: Names = stores.iter().map(|usage| usage.name).collect();
        let restores = stores.iter().all(|store| self.is_only_restored(store, &miss, hit, between));
        (restores && miss.tested.is_subset(&group) && miss.tested != group).then(|| Guard {
            clause: self.clause,
            region,
            lazy_inits: vec![LazyInit::Cache; region.len()],
            is_unproven: false,
            is_direct: true,
            tested: miss.tested.clone(),
            group,
            onwards,
            maintenance: Vec::new(),
        })
    }

    fn stores(&self, statements: &[Node]) -> Vec<&Use<'a>> {
        let mut all = self.code.uses_in(statements);
        all.retain(|usage| usage.writes() && self.code.state.contains(usage.name));
        all.retain(|usage| usage.statement.kind != Kind::Declare);
        all
    }

    /// Decides whether `region`, which runs on a `miss`, is a lazy init. `other` runs otherwise.
    fn classify(
        &self,
        miss: &Miss<'a>,
        region: &'a [Node],
        other: &'a [Node],
        onwards: &'a [Node],
    ) -> Option<Guard<'a>> {
        let stores = self.stores(region);
        let is_guarded = |name: &str| {
            miss.tested.contains(name) || stores.iter().any(|usage| usage.name == name)
        };
        // State that the other branch also changes is a running total or a switch, not a lazy init.
        let builds_on = |usage: &&Use| {
            is_guarded(usage.name) && accumulates(usage, &self.code.uses)
                || miss.is_keyed && miss.tested.contains(usage.name)
        };
        if self.stores(other).iter().any(builds_on) {
            return None;
        }
        let sets_outside =
            self.code.uses_in(region).iter().any(|usage| OUTSIDE_SETS.contains(&usage.name));
        let is_direct = stores.iter().any(|usage| miss.tested.contains(usage.name))
            || sets_outside && miss.tested.iter().any(|name| OUTSIDE_READS.contains(name));
        if miss.is_flag
            && !miss.is_keyed
            && !(is_direct && self.is_set_only_in(&miss.tested, region))
        {
            return None;
        }
        // A region that only sets a flag is no set-up. It just tells the first call from the
        // others.
        let sets_up = is_direct
            && !miss.is_keyed
            && (sets_outside
                || !region.iter().all(is_assignment)
                || stores.iter().any(|store| !value_of(store).is_some_and(is_constant)));
        if !sets_up && self.shows_in_result(region) {
            return None;
        }
        let (lazy_inits, maintenance) = match miss.is_keyed {
            true if is_direct && self.is_cache(miss, &stores, region, onwards) => (
                vec![self.kind_of_cache(&stores, onwards); region.len()],
                self.maintenance(miss, &stores, region),
            ),
            true => return None,
            false => (self.classify_set_up(miss, region, &stores), Vec::new()),
        };
        Some(Guard {
            clause: self.clause,
            region,
            lazy_inits,
            is_unproven: !is_direct || miss.has_other_cause && !miss.is_keyed,
            is_direct,
            tested: miss.tested.clone(),
            group: stores
                .iter()
                .map(|usage| usage.name)
                .chain(miss.tested.iter().copied())
                .collect(),
            onwards,
            maintenance,
        })
    }

    /// Whether the region leaves a value in a local variable that the other path does not take from
    /// the state.
    fn shows_in_result(&self, region: &[Node]) -> bool {
        let (inner, uses) = (addresses(region), &self.code.uses);
        let is_inside = |usage: &Use| inner.contains(&std::ptr::from_ref(usage.statement));
        let after = uses.iter().rposition(is_inside).map_or(&[][..], |last| &uses[last + 1..]);
        let is_live = |name| {
            self.code.outputs.contains(name)
                || after
                    .iter()
                    .find(|usage| usage.name == name)
                    .is_some_and(|usage| usage.access != Access::Set)
        };
        let apart = self.in_other_branches();
        let is_other = |usage: &&Use| {
            !is_inside(usage) && !apart.contains(&std::ptr::from_ref(usage.statement))
        };
        let differs = |write: &Use| {
            let others: Vec<_> = self.code.assignments_to(write.name).filter(is_other).collect();
            let agrees = |value: &Node| {
                self.taint.has_state(value)
                    || value_of(write).is_some_and(|node| node.equals_ignoring_position(value))
            };
            (!others.is_empty() || self.code.parameters.contains(write.name))
                && !others.iter().any(|other| value_of(other).is_some_and(agrees))
        };
        let mut writes = uses.iter().filter(|usage| usage.writes() && is_inside(usage));
        writes.any(|usage| {
            !self.code.state.contains(usage.name) && is_live(usage.name) && differs(usage)
        })
    }

    /// What an enclosing `if` or `switch` runs instead of the branch with this clause.
    fn in_other_branches(&self) -> BTreeSet<*const Node> {
        let encloses =
            |branch: &Node| branch.descendants().any(|node| std::ptr::eq(node, self.clause));
        let is_outer = |command: &&Node| {
            matches!(command.kind, Kind::If | Kind::Switch)
                && command
                    .children
                    .iter()
                    .any(|node| !std::ptr::eq(node, self.clause) && encloses(node))
        };
        let branches =
            self.code.body.descendants().filter(is_outer).flat_map(|node| &node.children);
        branches
            .filter(|branch| !encloses(branch))
            .flat_map(Node::descendants)
            .map(std::ptr::from_ref)
            .collect()
    }

    /// Whether only `region` sets the flags. Constants that are assigned before the clause do not
    /// count, since they are initial values or a reset.
    fn is_set_only_in(&self, flags: &Names, region: &[Node]) -> bool {
        let (inside, uses) = (addresses(region), &self.code.uses);
        let clause = uses.iter().position(|usage| std::ptr::eq(usage.statement, self.clause));
        let assignments = uses.iter().enumerate().filter(|(_, it)| {
            it.writes() && flags.contains(it.name) && it.statement.kind != Kind::Declare
        });
        assignments.into_iter().all(|(at, it)| {
            match inside.contains(&std::ptr::from_ref(it.statement)) {
                true => !accumulates(it, uses),
                false => Some(at) < clause && value_of(it).is_some_and(is_constant),
            }
        })
    }

    fn classify_set_up(&self, miss: &Miss, region: &[Node], stores: &[&Use]) -> Vec<LazyInit> {
        let is_for_process = |node: &Node| self.taint.makes_for_process(node, self.code);
        let is_other_state = |usage: &&Use| {
            self.code.state.contains(usage.name)
                && !self.code.persistents.contains(usage.name)
                && !miss.tested.contains(usage.name)
                && !stores.iter().any(|store| store.name == usage.name)
        };
        let varies = |node: &Node| {
            self.taint.varies(node)
                || self.code.uses_in(std::slice::from_ref(node)).iter().any(is_other_state)
        };
        let lazy_init = |node: &Node| {
            if varies(node) && !is_for_process(node) {
                LazyInit::FirstValue
            } else {
                LazyInit::SetUp
            }
        };
        // If the region only assigns, a flag in it just records that the first values have been
        // kept.
        let only_assigns =
            region.iter().all(|statement| is_assignment(statement) && !is_for_process(statement));
        match only_assigns && stores.iter().any(|usage| varies(usage.statement)) {
            true => vec![LazyInit::FirstValue; region.len()],
            false => region.iter().map(lazy_init).collect(),
        }
    }
}
