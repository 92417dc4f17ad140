//! The profiles that workers send while their client is profiling, and their merged tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use parhive_core::lock;
use parhive_interp::value::Value;
use parhive_protocol::worker::{CallProfile, FromWorker, ProfileNode};
use parhive_transport::Payload;
use parhive_worker::client_link;
use prost::Message;

/// Set by `mpiprofile on`, which profiles the workers without the client.
pub static IS_ON_FOR_WORKERS: AtomicBool = AtomicBool::new(false);
/// By slot. They outlast their pool.
static OF_WORKERS: Mutex<BTreeMap<usize, CallTree>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Default)]
pub struct CallTree {
    nodes: Vec<ProfileNode>,
    /// Each node's position, from 1, by its parent and its function.
    positions: BTreeMap<(u32, String), u32>,
}

/// A row of `FunctionTable`.
#[derive(Default)]
struct FunctionRow<'a> {
    name: &'a str,
    seconds: f64,
    calls: u64,
    is_recursive: bool,
    parents: BTreeSet<usize>,
    children: BTreeSet<usize>,
}

/// On a worker.
pub fn send(nodes: Vec<ProfileNode>) -> std::io::Result<()> {
    let profile = Payload::from_bytes(&CallProfile { nodes }.encode_to_vec())?;
    client_link::send(FromWorker::Profile(()), &profile)
}

pub(crate) fn on_profile(slot: usize, profile: Payload) -> std::io::Result<()> {
    let nodes = CallProfile::decode(&profile.into_view()?[..])?.nodes;
    lock(&OF_WORKERS).entry(slot).or_default().add(&nodes);
    Ok(())
}

pub fn clear() {
    lock(&OF_WORKERS).clear();
}

pub fn has_any() -> bool {
    !lock(&OF_WORKERS).is_empty()
}

/// A tree for each of at least `workers` slots.
pub fn of_each_worker(workers: usize) -> Vec<CallTree> {
    let all = lock(&OF_WORKERS);
    let count = all.last_key_value().map_or(0, |(slot, _)| slot + 1).max(workers);
    (0..count).map(|slot| all.get(&slot).cloned().unwrap_or_default()).collect()
}

pub fn merged_with(own: &[ProfileNode]) -> CallTree {
    let mut merged = CallTree::default();
    merged.add(own);
    lock(&OF_WORKERS).values().for_each(|tree| merged.add(&tree.nodes));
    merged
}

fn structs<const N: usize>(fields: [&str; N], rows: impl Iterator<Item = [Value; N]>) -> Value {
    Value::Structs(
        fields.map(String::from).into(),
        rows.map(|row| Value::Cell(row.into())).collect(),
    )
}

impl CallTree {
    fn add(&mut self, nodes: &[ProfileNode]) {
        let mut positions = vec![0];
        for ProfileNode { parent, function, seconds, calls } in nodes {
            let parent = positions.get(*parent as usize).copied().unwrap_or(0);
            let position = *self.positions.entry((parent, function.clone())).or_insert_with(|| {
                self.nodes.push(ProfileNode {
                    parent,
                    function: function.clone(),
                    ..Default::default()
                });
                self.nodes.len() as u32
            });
            let node = &mut self.nodes[position as usize - 1];
            (node.seconds, node.calls) =
                (node.seconds + seconds, node.calls.saturating_add(*calls));
            positions.push(position);
        }
    }

    fn parent_of(&self, node: &ProfileNode) -> Option<&ProfileNode> {
        self.nodes.get((node.parent as usize).checked_sub(1)?)
    }

    /// `FunctionTable` and `Hierarchical`, as `profile('info')` has them.
    pub fn tables(&self) -> [Value; 2] {
        let (mut rows, mut numbers) = (Vec::<FunctionRow>::new(), BTreeMap::new());
        for node in &self.nodes {
            let number = *numbers.entry(node.function.as_str()).or_insert_with(|| {
                rows.push(FunctionRow { name: &node.function, ..FunctionRow::default() });
                rows.len()
            });
            let mut callers = std::iter::successors(self.parent_of(node), |it| self.parent_of(it));
            let row = &mut rows[number - 1];
            (row.seconds, row.calls) =
                (row.seconds + node.seconds, row.calls.saturating_add(node.calls));
            row.is_recursive |= callers.any(|caller| caller.function == node.function);
            if let Some(parent) = self.parent_of(node).map(|it| numbers[it.function.as_str()]) {
                row.parents.insert(parent);
                rows[parent - 1].children.insert(number);
            }
        }
        let list =
            |set: BTreeSet<usize>| Value::Numbers(set.into_iter().map(|it| it as f64).collect());
        let flat = rows.into_iter().map(
            |FunctionRow { name, seconds, calls, is_recursive, parents, children }| {
                [
                    name.into(),
                    seconds.into(),
                    (calls as f64).into(),
                    is_recursive.into(),
                    list(parents),
                    list(children),
                ]
            },
        );
        let fields =
            ["FunctionName", "TotalTime", "NumCalls", "IsRecursive", "Parents", "Children"];
        [structs(fields, flat), self.hierarchy(&numbers)]
    }

    /// Goes from the last node to the first, so that each node's children are complete before it.
    fn hierarchy(&self, numbers: &BTreeMap<&str, usize>) -> Value {
        const FIELDS: [&str; 5] = ["Index", "SelfTime", "TotalTime", "NumCalls", "Children"];
        let mut below = vec![(0.0, Vec::new()); self.nodes.len() + 1];
        for node in self.nodes.iter().rev() {
            let (inner_seconds, children) = below.pop().unwrap_or_default();
            let (total, siblings) = &mut below[node.parent as usize];
            *total += node.seconds + inner_seconds;
            siblings.push([
                numbers[node.function.as_str()].into(),
                node.seconds.into(),
                (node.seconds + inner_seconds).into(),
                (node.calls as f64).into(),
                structs(FIELDS, children.into_iter().rev()),
            ]);
        }
        structs(FIELDS, below.pop().unwrap_or_default().1.into_iter().rev())
    }
}
