//! Tells a cache from other state that is kept by key.

use super::function::{FunctionCode, LazyInit, accumulates, addresses, value_of};
use super::miss::{Clause, Miss, PRESENCE_TESTS, SIZES, callee};
use crate::syntax::{Kind, Node};
use crate::uses::{Access, Use};

impl Clause<'_, '_> {
    /// Whether the `stores` fill a cache, which returns what it has stored. A log of results is not
    /// a cache, and neither is a table that numbers its keys in order of arrival.
    pub fn is_cache(
        &self,
        miss: &Miss,
        stores: &[&Use],
        region: &[Node],
        onwards: &[Node],
    ) -> bool {
        let is_stored = |name: &str| stores.iter().any(|usage| usage.name == name);
        let mut lookups = addresses(std::slice::from_ref(&self.clause.children[0]));
        for call in onwards.iter().flat_map(Node::descendants) {
            if callee(call)
                .is_some_and(|name| SIZES.contains(&name) || PRESENCE_TESTS.contains(&name))
            {
                lookups.extend(call.descendants().map(std::ptr::from_ref));
            }
        }
        let is_lookup = |usage: &Use| {
            lookups.contains(&std::ptr::from_ref(usage.node))
                || usage.links().first().is_some_and(|link| link.word() == "Count")
        };
        let is_in_store =
            |usage: &Use| stores.iter().any(|to| std::ptr::eq(to.statement, usage.statement));
        let mut reads = self.code.uses_in(onwards);
        reads.retain(|usage| !usage.writes() && is_stored(usage.name));
        let numbers_arrivals = stores.iter().any(|store| {
            let value = value_of(store);
            let is_count = |read: &&Use| {
                let is_inside = |node: &Node| std::ptr::eq(node, read.node);
                let is_counter =
                    |usage: &&Use| usage.name == read.name && is_counter(usage, self.code);
                value.is_some_and(|node| node.descendants().any(is_inside))
                    && (is_lookup(read) || stores.iter().any(is_counter))
            };
            !store.links().is_empty() && reads.iter().any(is_count)
        });
        // A variable that only repeats the key records the last call, or the calls so far.
        let has_value =
            |name| stores.iter().any(|usage| usage.name == name && !self.repeats_key(usage));
        let reads_back = reads
            .iter()
            .any(|usage| !is_lookup(usage) && !is_in_store(usage) && has_value(usage.name));
        let is_hidden = self.code.outputs.is_empty()
            && stores.iter().all(|usage| self.code.persistents.contains(usage.name))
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
        assigned_in_hit.retain(|usage| usage.name == local && usage.writes());
        let is_allowed = |read: &Use| match &assigned_in_hit[..] {
            [] => is_key && std::ptr::eq(read.statement, self.clause),
            [back] => {
                back.links().is_empty()
                    && value_of(back).is_some_and(|node| std::ptr::eq(node, read.node))
            }
            _ => false,
        };
        let mut reads =
            self.code.uses.iter().filter(|usage| usage.name == store.name && !usage.writes());
        store.links().is_empty()
            && self.code.persistents.contains(store.name)
            && self.code.assignments_to(store.name).count() == 1
            && is_key == self.clause.children[0].mentions(local)
            && reads.all(is_allowed)
            && !self.code.uses_in(between).iter().any(|usage| usage.name == local && usage.writes())
    }

    fn repeats_key(&self, store: &Use) -> bool {
        let value = value_of(store);
        let condition = &self.clause.children[0];
        let is_key = |node: &Node| match node.kind {
            Kind::Name => condition.mentions(node.word()),
            _ => {
                condition.descendants().any(|part| part.equals_ignoring_position(node))
                    || matches!(node.kind, Kind::Matrix | Kind::Cell | Kind::Row)
            }
        };
        let is_indexed =
            store.links().iter().any(|link| !link.mentions("end") && link.kind != Kind::Field);
        !is_indexed && value.is_some_and(|node| node.descendants().all(is_key))
    }

    /// Tells a table from other caches. A table's entries are found by their subscripts, so those
    /// of two workers can be merged.
    pub fn kind_of_cache(&self, stores: &[&Use], onwards: &[Node]) -> LazyInit {
        let dominated = addresses(onwards);
        let is_read_elsewhere = |name| {
            let mut reads =
                self.code.uses.iter().filter(|usage| usage.name == name && !usage.writes());
            !self.code.persistents.contains(name)
                || reads.any(|usage| {
                    usage.statement.kind != Kind::Clause
                        && !dominated.contains(&std::ptr::from_ref(usage.statement))
                })
        };
        let is_by_key = |usage: &&Use| {
            usage.links().iter().any(|link| link.kind != Kind::Field)
                && !accumulates(usage, &self.code.uses)
        };
        match stores.iter().all(is_by_key)
            && stores.iter().any(|usage| is_read_elsewhere(usage.name))
        {
            true => LazyInit::Table,
            false => LazyInit::Cache,
        }
    }

    /// Recognises `if n > largest, table = build (n); largest = n; end`, as opposed to a search for
    /// a maximum.
    fn grows_a_table(&self, miss: &Miss, region: &[Node]) -> bool {
        let (inside, condition) = (self.code.uses_in(region), &self.clause.children[0]);
        let is_known = |name: &str| {
            !self.taint.is_argument(name)
                || condition.mentions(name)
                || inside.iter().any(|usage| usage.name == name && usage.writes())
        };
        let inner = addresses(region);
        let is_read_elsewhere = |usage: &Use| {
            !usage.writes()
                && miss.tested.contains(usage.name)
                && usage.statement.kind != Kind::Clause
                && !inner.contains(&std::ptr::from_ref(usage.statement))
        };
        miss.tested.is_subset(&self.code.persistents)
            && inside.iter().all(|usage| is_known(usage.name))
            && !self.code.uses.iter().any(is_read_elsewhere)
    }

    /// The `stores` that maintain the cache. A counter is one of them only if the cache uses it.
    pub fn maintenance(&self, miss: &Miss, stores: &[&Use], region: &[Node]) -> Vec<*const Node> {
        let inside = self.code.uses_in(region);
        let is_used = |store: &Use| {
            let elsewhere = |usage: &&Use| !std::ptr::eq(usage.statement, store.statement);
            miss.tested.contains(store.name) && store.links().is_empty()
                || inside
                    .iter()
                    .any(|usage| elsewhere(usage) && usage.name == store.name && !usage.writes())
        };
        let kept = stores.iter().filter(|store| !is_counter(store, self.code) || is_used(store));
        kept.map(|usage| std::ptr::from_ref(usage.node)).collect()
    }
}

/// `n++` or `n = n + 1`, unlike `list = [list, x]` or `list{end + 1} = x`.
fn is_counter(store: &Use, code: &FunctionCode) -> bool {
    let value = value_of(store);
    accumulates(store, &code.uses)
        && store.links().iter().all(|link| link.kind == Kind::Field)
        && (store.access == Access::Update
            || value.is_some_and(|value| value.ungrouped().kind == Kind::Binary))
}
