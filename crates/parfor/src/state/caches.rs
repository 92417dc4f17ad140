//! Tells a cache from other state that is kept by key.

use super::miss::{Clause, FINDS, Miss, SIZES, callee};
use super::{Code, Fill, accumulates, addresses, value_of};
use crate::syntax::{Kind, Node};
use crate::uses::{Access, Use};

impl Clause<'_, '_> {
    /// A cache gives back what it has stored. A store of results, or of numbers in the order of
    /// arrival, does not.
    pub fn is_cache(
        &self,
        miss: &Miss,
        stores: &[&Use],
        region: &[Node],
        onwards: &[Node],
    ) -> bool {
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
            let value = value_of(store);
            let is_count = |read: &&Use| {
                let is_inside = |node: &Node| std::ptr::eq(node, read.node);
                let is_counter = |it: &&Use| it.name == read.name && is_counter(it, self.code);
                value.is_some_and(|it| it.descendants().any(is_inside))
                    && (is_lookup(read) || stores.iter().any(is_counter))
            };
            !store.links().is_empty() && reads.iter().any(is_count)
        });
        // What only repeats the key is a note of the last call, or of those so far.
        let has_value = |name| stores.iter().any(|it| it.name == name && !self.repeats_key(it));
        let reads_back =
            reads.iter().any(|it| !is_lookup(it) && !is_in_store(it) && has_value(it.name));
        let is_hidden = self.code.outputs.is_empty()
            && stores.iter().all(|it| self.code.persistents.contains(it.name))
            && !miss.is_ordered;
        (reads_back || is_hidden)
            && !numbers_arrivals
            && (!miss.is_ordered || self.grows_a_table(miss, region))
    }

    /// Whether `store` keeps a local variable that the clause compares, or that a `hit` takes back
    /// as it was, with no other use of it.
    pub fn is_only_restored(
        &self,
        store: &Use,
        miss: &Miss,
        hit: &[Node],
        between: &[Node],
    ) -> bool {
        let Some(local) = value_of(store).and_then(Node::name) else { return false };
        let is_key = miss.tested.contains(store.name);
        let mut assigned_in_hit = self.code.uses_in(hit);
        assigned_in_hit.retain(|it| it.name == local && it.writes());
        let is_allowed = |read: &Use| match &assigned_in_hit[..] {
            [] => is_key && std::ptr::eq(read.statement, self.clause),
            [back] => {
                back.links().is_empty()
                    && value_of(back).is_some_and(|it| std::ptr::eq(it, read.node))
            }
            _ => false,
        };
        let mut reads = self.code.uses.iter().filter(|it| it.name == store.name && !it.writes());
        store.links().is_empty()
            && self.code.persistents.contains(store.name)
            && self.code.assignments_to(store.name).count() == 1
            && is_key == self.clause.children[0].mentions(local)
            && reads.all(is_allowed)
            && !self.code.uses_in(between).iter().any(|it| it.name == local && it.writes())
    }

    fn repeats_key(&self, store: &Use) -> bool {
        let value = value_of(store);
        let condition = &self.clause.children[0];
        let is_key = |node: &Node| match node.kind {
            Kind::Name => condition.mentions(node.word()),
            _ => {
                condition.descendants().any(|it| it.reads_as(node))
                    || matches!(node.kind, Kind::Matrix | Kind::Cell | Kind::Row)
            }
        };
        let is_indexed =
            store.links().iter().any(|link| !link.mentions("end") && link.kind != Kind::Field);
        !is_indexed && value.is_some_and(|it| it.descendants().all(is_key))
    }

    /// A table's entries are found by their subscripts, so those of two workers can be merged.
    pub fn kind_of_cache(&self, stores: &[&Use], onwards: &[Node]) -> Fill {
        let dominated = addresses(onwards);
        let is_read_elsewhere = |name| {
            let mut reads = self.code.uses.iter().filter(|it| it.name == name && !it.writes());
            !self.code.persistents.contains(name)
                || reads.any(|it| {
                    it.statement.kind != Kind::Clause
                        && !dominated.contains(&std::ptr::from_ref(it.statement))
                })
        };
        let is_by_key = |it: &&Use| {
            it.links().iter().any(|link| link.kind != Kind::Field)
                && !accumulates(it, &self.code.uses)
        };
        match stores.iter().all(is_by_key) && stores.iter().any(|it| is_read_elsewhere(it.name)) {
            true => Fill::Table,
            false => Fill::Cache,
        }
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
    pub fn upkeep(&self, miss: &Miss, stores: &[&Use], region: &[Node]) -> Vec<*const Node> {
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
    let value = value_of(store);
    accumulates(store, &code.uses)
        && store.links().iter().all(|link| link.kind == Kind::Field)
        && (store.access == Access::Update
            || value.is_some_and(|it| it.ungrouped().kind == Kind::Binary))
}
