//! The values that spmd blocks leave on their workers. A Composite is a row of entries, one for each
//! worker. An entry never changes, and its worker keeps the value for as long as the entry exists.

use std::sync::Arc;

use parhive_core::{ErrorId, Result, fail};
use parhive_interp::object::random_identity;
use parhive_interp::value::Value;
use parhive_protocol::worker::{Binding, ToWorker};
use parhive_transport::Payload;

use crate::{Lease, Life, Pool, Wanted, callbacks};

/// The workers of a block.
#[derive(Clone)]
pub struct Crew {
    pub pool: Arc<Pool>,
    /// By rank, in rising order.
    pub slots: Vec<usize>,
}

impl PartialEq for Crew {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pool, &other.pool) && self.slots == other.slots
    }
}

pub struct Remote {
    life: Arc<Life>,
    key: u64,
}

impl Remote {
    pub(crate) fn new(life: Arc<Life>, key: u64) -> Self {
        Self { life, key }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.life.release(self.key);
    }
}

enum Content {
    Remote(Remote),
    /// Of a block that ran in this process.
    Own(Value),
}

pub struct Entry {
    pub rank: usize,
    /// `None` for a block that runs in this process.
    pub crew: Option<Arc<Crew>>,
    /// With its size and class.
    content: Option<(Content, String)>,
}

impl Entry {
    pub fn on_worker(crew: &Arc<Crew>, rank: usize, content: Option<(Remote, String)>) -> Self {
        let content = content.map(|(remote, outline)| (Content::Remote(remote), outline));
        Self { rank, crew: Some(crew.clone()), content }
    }

    pub fn here(content: Option<(Value, String)>) -> Self {
        Self {
            rank: 0,
            crew: None,
            content: content.map(|(it, outline)| (Content::Own(it), outline)),
        }
    }

    pub fn outline(&self) -> Option<&str> {
        self.content.as_ref().map(|it| it.1.as_str())
    }

    fn remote(&self) -> Option<&Remote> {
        if let Some((Content::Remote(remote), _)) = &self.content { Some(remote) } else { None }
    }

    /// When and how its value was lost.
    pub fn loss(&self) -> Option<String> {
        self.remote()?
            .life
            .ending()
            .map(|(time, how)| format!("At {}, {how}", parhive_interp::dates::time(*time)))
    }

    /// `which` is such as "the Composite 'x'".
    fn check(&self, which: &str) -> Result<()> {
        match self.loss() {
            Some(loss) => fail!(
                ErrorId::CompositeLost,
                "worker {}'s value in {which} is gone. {loss}",
                self.rank + 1
            ),
            None => Ok(()),
        }
    }

    fn slot(&self) -> usize {
        self.crew.as_ref().map_or(0, |crew| crew.slots[self.rank])
    }
}

/// A Composite that a block may read, or the one behind a distributed array.
pub struct Input {
    /// Its variable's, or else `#` and its number among those that other values refer to.
    pub name: String,
    pub entries: Vec<Arc<Entry>>,
    /// Otherwise the block may well set it first, and it goes only to those workers that still have it.
    pub is_needed: bool,
}

impl Input {
    pub fn check(&self) -> Result<()> {
        let mut entries = self.entries.iter().filter(|it| self.is_needed && it.loss().is_some());
        entries.try_for_each(|entry| entry.check(&self.title()))
    }

    pub fn title(&self) -> String {
        let holds_array = self
            .entries
            .iter()
            .any(|it| it.outline().is_some_and(|it| it.ends_with(" codistributed")));
        match (self.name.starts_with('#'), holds_array) {
            (true, true) => "a distributed array".into(),
            (true, false) => "a Composite".into(),
            (false, true) => format!("the distributed array '{}'", self.name),
            (false, false) => format!("the Composite '{}'", self.name),
        }
    }

    pub(crate) fn binding(&self, rank: usize, life: &Arc<Life>) -> Option<Binding> {
        let remote = self.entries.get(rank)?.remote().filter(|it| Arc::ptr_eq(&it.life, life))?;
        Some(Binding { name: self.name.clone(), key: remote.key })
    }
}

/// The entries are those of one Composite, in any order.
fn borrow(
    entries: &[&Arc<Entry>],
    crew: &Crew,
    mentions: Vec<Vec<u8>>,
) -> Result<(Lease, Vec<usize>, Vec<Arc<Life>>)> {
    let mut slots: Vec<_> = entries.iter().map(|entry| entry.slot()).collect();
    slots.sort();
    slots.dedup();
    let mut lease = Lease::new(crew.pool.clone(), Wanted::Slots(slots.clone()), mentions)?;
    lease.gather(&slots).map(|lives| (lease, slots, lives))
}

pub fn fetch(entries: &[Arc<Entry>]) -> Result<Vec<Value>> {
    let check = || entries.iter().try_for_each(|entry| entry.check("this Composite"));
    if let Some(empty) = entries.iter().find(|it| it.content.is_none()) {
        fail!(
            ErrorId::CompositeNoValue,
            "this Composite has no value on worker {0}. Ask first, with exist(C, {0}).",
            empty.rank + 1
        );
    }
    check()?;
    let (mut fetched, remote) = (
        std::collections::BTreeMap::new(),
        entries.iter().filter(|it| it.remote().is_some()).collect::<Vec<_>>(),
    );
    if let Some(crew) = remote.first().and_then(|it| it.crew.as_ref()) {
        let ((mut lease, ..), nothing) = (borrow(&remote, crew, Vec::new())?, Payload::default());
        check()?;
        let keys: std::collections::BTreeMap<_, _> =
            remote.iter().filter_map(|it| Some((it.slot(), it.remote()?.key))).collect();
        for (slot, payload) in
            lease.ask(keys.into_iter().map(|(slot, key)| (slot, ToWorker::Fetch(key), &nothing)))?
        {
            fetched.insert(slot, Value::encoded(payload)?);
        }
        lease.finish().and_then(|()| callbacks::run())?;
    }
    let value = |entry: &Arc<Entry>| match &entry.content {
        Some((Content::Own(value), _)) => value.clone(),
        _ => fetched.get(&entry.slot()).cloned().unwrap_or(Value::EMPTY),
    };
    Ok(entries.iter().map(value).collect())
}

/// The entry that takes the place of `old`, which is on a worker of this `crew`.
pub fn store(
    old: &Arc<Entry>,
    crew: &Arc<Crew>,
    (value, mentions): (Payload, Vec<Vec<u8>>),
    outline: String,
) -> Result<Entry> {
    let (mut lease, slots, mut lives) = borrow(&[old], crew, mentions)?;
    let remote = Remote::new(lives.remove(0), random_identity());
    lease.ask([(slots[0], ToWorker::Store(remote.key), &value)].into_iter())?;
    lease.finish().and_then(|()| callbacks::run())?;
    Ok(Entry::on_worker(crew, old.rank, Some((remote, outline))))
}
