//! Finds the `if` statements that run some code only while state is missing: a function's own set-up,
//! and its caches. What is not recognised here counts as an ordinary change, which is always safe.

use std::collections::BTreeSet;

use super::miss::{Clause, Miss, is_constant};
use super::taint::Taint;
use super::{Code, Fill, OUTSIDE_READS, accumulates, addresses, value_of};
use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use};

/// These set what [`OUTSIDE_READS`] read.
const OUTSIDE_SETS: [&str; 4] = ["setenv", "putenv", "setappdata", "assignin"];

pub struct Guard<'a> {
    pub clause: &'a Node,
    /// The statements that run when the state is missing.
    pub region: &'a [Node],
    /// One for each of those.
    pub fills: Vec<Fill>,
    pub is_unproven: bool,
    pub is_direct: bool,
    pub tested: Names<'a>,
    /// Those, and what the region assigns.
    pub group: Names<'a>,
    /// The `if` and the statements after it in its block.
    pub onwards: &'a [Node],
    /// The assignments that only make a cache longer.
    pub upkeep: Vec<*const Node>,
}

pub(super) fn find<'a>(code: &Code<'a>, taint: &Taint<'a>) -> Vec<Guard<'a>> {
    let mut guards = Vec::new();
    for block in code.body.descendants().filter(|it| it.kind == Kind::Block) {
        for (at, command) in block.children.iter().enumerate().filter(|it| it.1.kind == Kind::If) {
            for (place, clause) in command.children.iter().enumerate() {
                let finder = Clause { code, taint, clause };
                guards.extend(finder.guard(&block.children[at..], &command.children[place + 1..]));
            }
        }
    }
    guards
}

fn is_assignment(statement: &Node) -> bool {
    statement.kind == Kind::Statement && statement.children[0].kind == Kind::Assign
}

fn returns(statements: &[Node]) -> bool {
    statements.last().is_some_and(|it| it.kind == Kind::Jump && it.word() == "return")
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
            self.judge(&miss, region, other, onwards)
        };
        attempt(true, taken, passed_over)
            .or_else(|| attempt(false, passed_over, taken))
            .or_else(|| self.stored_on_both_paths(condition, taken, onwards))
    }

    /// `if isequal (key, last_key), y = last_y; else ... end`, and later `last_key = key; last_y = y`.
    fn stored_on_both_paths(
        &self,
        condition: &'a Node,
        hit: &[Node],
        onwards: &'a [Node],
    ) -> Option<Guard<'a>> {
        let miss = self.miss(condition, false, 0).filter(|it| it.is_keyed && !it.is_ordered)?;
        let is_store =
            |it: &Node| is_assignment(it) && !self.stores(std::slice::from_ref(it)).is_empty();
        let (between, rest) = onwards[1..].split_at(onwards[1..].iter().position(is_store)?);
        let region = &rest[..rest.iter().take_while(|it| is_store(it)).count()];
        let stores = self.stores(region);
        let group: Names = stores.iter().map(|it| it.name).collect();
        let restores = stores.iter().all(|it| self.is_only_restored(it, &miss, hit, between));
        (restores && miss.tested.is_subset(&group) && miss.tested != group).then(|| Guard {
            clause: self.clause,
            region,
            fills: vec![Fill::Cache; region.len()],
            is_unproven: false,
            is_direct: true,
            tested: miss.tested.clone(),
            group,
            onwards,
            upkeep: Vec::new(),
        })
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
        // What is missing at first and changes later is a total, or a switch.
        let builds_on = |it: &&Use| {
            is_guarded(it.name) && accumulates(it, &self.code.uses)
                || miss.is_keyed && miss.tested.contains(it.name)
        };
        if self.stores(other).iter().any(builds_on) {
            return None;
        }
        let sets_outside =
            self.code.uses_in(region).iter().any(|it| OUTSIDE_SETS.contains(&it.name));
        let is_direct = stores.iter().any(|it| miss.tested.contains(it.name))
            || sets_outside && miss.tested.iter().any(|it| OUTSIDE_READS.contains(it));
        if miss.is_flag
            && !miss.is_keyed
            && !(is_direct && self.is_set_only_in(&miss.tested, region))
        {
            return None;
        }
        // With no more than a flag to set, it only tells the first call from the others.
        let sets_up = is_direct
            && !miss.is_keyed
            && (sets_outside
                || !region.iter().all(is_assignment)
                || stores.iter().any(|it| !value_of(it).is_some_and(is_constant)));
        if !sets_up && self.shows_in_result(region) {
            return None;
        }
        let (fills, upkeep) = match miss.is_keyed {
            true if is_direct && self.is_cache(miss, &stores, region, onwards) => (
                vec![self.kind_of_cache(&stores, onwards); region.len()],
                self.upkeep(miss, &stores, region),
            ),
            true => return None,
            false => (self.set_up(miss, region, &stores), Vec::new()),
        };
        Some(Guard {
            clause: self.clause,
            region,
            fills,
            is_unproven: !is_direct || miss.has_other_cause && !miss.is_keyed,
            is_direct,
            tested: miss.tested.clone(),
            group: stores.iter().map(|it| it.name).chain(miss.tested.iter().copied()).collect(),
            onwards,
            upkeep,
        })
    }

    /// Whether the region leaves a value in a local variable that the other path does not take from
    /// the state.
    fn shows_in_result(&self, region: &[Node]) -> bool {
        let (inner, uses) = (addresses(region), &self.code.uses);
        let is_inside = |it: &Use| inner.contains(&std::ptr::from_ref(it.statement));
        let after = uses.iter().rposition(is_inside).map_or(&[][..], |last| &uses[last + 1..]);
        let is_live = |name| {
            self.code.outputs.contains(name)
                || after
                    .iter()
                    .find(|it| it.name == name)
                    .is_some_and(|it| it.access != Access::Set)
        };
        let apart = self.in_other_branches();
        let is_other =
            |it: &&Use| !is_inside(it) && !apart.contains(&std::ptr::from_ref(it.statement));
        let differs = |write: &Use| {
            let others: Vec<_> = self.code.assignments_to(write.name).filter(is_other).collect();
            let agrees = |value: &Node| {
                self.taint.has_state(value) || value_of(write).is_some_and(|it| it.reads_as(value))
            };
            (!others.is_empty() || self.code.parameters.contains(write.name))
                && !others.iter().any(|it| value_of(it).is_some_and(agrees))
        };
        let mut writes = uses.iter().filter(|it| it.writes() && is_inside(it));
        writes.any(|it| !self.code.state.contains(it.name) && is_live(it.name) && differs(it))
    }

    /// What an enclosing `if` or `switch` runs instead of the branch with this clause.
    fn in_other_branches(&self) -> BTreeSet<*const Node> {
        let encloses = |branch: &Node| branch.descendants().any(|it| std::ptr::eq(it, self.clause));
        let is_outer = |command: &&Node| {
            matches!(command.kind, Kind::If | Kind::Switch)
                && command.children.iter().any(|it| !std::ptr::eq(it, self.clause) && encloses(it))
        };
        let branches = self.code.body.descendants().filter(is_outer).flat_map(|it| &it.children);
        branches
            .filter(|it| !encloses(it))
            .flat_map(Node::descendants)
            .map(std::ptr::from_ref)
            .collect()
    }

    /// Constants that come before the clause are first values, or a reset.
    fn is_set_only_in(&self, flags: &Names, region: &[Node]) -> bool {
        let (inside, uses) = (addresses(region), &self.code.uses);
        let clause = uses.iter().position(|it| std::ptr::eq(it.statement, self.clause));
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

    fn set_up(&self, miss: &Miss, region: &[Node], stores: &[&Use]) -> Vec<Fill> {
        let is_for_process = |it: &Node| self.taint.makes_for_process(it, self.code);
        let is_other_state = |it: &&Use| {
            self.code.state.contains(it.name)
                && !self.code.persistents.contains(it.name)
                && !miss.tested.contains(it.name)
                && !stores.iter().any(|store| store.name == it.name)
        };
        let varies = |it: &Node| {
            self.taint.varies(it)
                || self.code.uses_in(std::slice::from_ref(it)).iter().any(is_other_state)
        };
        let fill = |it: &Node| {
            if varies(it) && !is_for_process(it) { Fill::FirstValue } else { Fill::SetUp }
        };
        // With no call among them, a flag only says that the first values have been kept.
        let only_assigns = region.iter().all(|it| is_assignment(it) && !is_for_process(it));
        match only_assigns && stores.iter().any(|it| varies(it.statement)) {
            true => vec![Fill::FirstValue; region.len()],
            false => region.iter().map(fill).collect(),
        }
    }
}
