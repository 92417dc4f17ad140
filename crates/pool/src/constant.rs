//! Constants: values that cross to a worker once, at its first use, and stay until the client
//! lets go of them.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use parhive_core::{Error, ErrorId, Result, fail, lock};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::object::random_identity;
use parhive_interp::role::{is_pool_worker, is_worker};
use parhive_interp::value::Value;
use parhive_protocol::worker::{FromWorker, ToWorker};
use parhive_transport::word_size::IS_32_BIT;
use parhive_transport::{Payload, PayloadView, QueuedPayload};
use parhive_worker::client_link;

use crate::deferred;
use crate::peer::WorkerLink;

/// What the process that made a constant holds for its workers.
struct Offer {
    /// A cell array of the arguments that it was made with.
    recipe: QueuedPayload,
    mentions: Vec<Vec<u8>>,
    holders: Vec<Weak<WorkerLink>>,
}

/// A constant's value in this process.
struct Built {
    value: Value,
    clean_up: Option<Value>,
}

static OFFERS: Mutex<BTreeMap<u64, Offer>> = Mutex::new(BTreeMap::new());
static BUILT: Mutex<BTreeMap<u64, Built>> = Mutex::new(BTreeMap::new());
static ORIGINALS: Mutex<BTreeMap<u64, Weak<Constant>>> = Mutex::new(BTreeMap::new());
static OF_JOB: Mutex<Vec<Arc<Constant>>> = Mutex::new(Vec::new());

pub struct Constant {
    pub id: u64,
    /// `None` in a copy.
    recipe: Option<Value>,
}

pub fn mentions() -> Vec<Vec<u8>> {
    lock(&OFFERS).values().flat_map(|offer| offer.mentions.clone()).collect()
}

pub fn supply(id: u64, worker: &Arc<WorkerLink>) -> io::Result<()> {
    let mut offers = lock(&OFFERS);
    let Some(offer) = offers.get_mut(&id) else {
        return worker.send(ToWorker::Constant(()), &Payload::default());
    };
    offer.holders.retain(|holder| holder.strong_count() > 0);
    offer.holders.push(Arc::downgrade(worker));
    offer.recipe.with(|recipe| worker.send(ToWorker::Constant(()), recipe))
}

/// Its clean-up function runs with the next callbacks.
pub fn release(id: u64) {
    let Some(Built { value, clean_up: Some(function) }) = lock(&BUILT).remove(&id) else { return };
    deferred::push(move || {
        let host = octave()?.host;
        if let Err(failure) = host.invoke(&function, &[value], 0)? {
            let message = format!("a constant's clean-up function failed: {}", failure.error);
            host.warn(Error::new(ErrorId::ConstantCleanUpFailed, message));
        }
        Ok(())
    });
}

/// A worker calls this when its pool has closed.
pub fn release_all() {
    let ids: Vec<_> = lock(&BUILT).keys().copied().collect();
    ids.into_iter().for_each(release);
}

impl Constant {
    /// From the first `count` arguments of the current call. With none, it is for [`Self::settle`].
    pub fn new(count: usize) -> Result<Arc<Self>> {
        let (host, picks) = (octave()?.host, Vec::from_iter((0..count).map(ArgumentRef::whole)));
        let (payload, mentions) = host.pack(ValueSource::Cell(&picks), true)?;
        Self::offer(host.keep(ValueSource::Cell(&picks))?, payload, mentions)
    }

    /// A constant that only workers read.
    pub(crate) fn for_workers(recipe: Payload) -> Result<Arc<Self>> {
        Self::offer(Value::EMPTY, recipe, Vec::new())
    }

    fn offer(recipe: Value, payload: Payload, mentions: Vec<Vec<u8>>) -> Result<Arc<Self>> {
        Self::offer_as(random_identity(), recipe, payload, mentions)
    }

    fn offer_as(
        id: u64,
        recipe: Value,
        payload: Payload,
        mentions: Vec<Vec<u8>>,
    ) -> Result<Arc<Self>> {
        let offer = Offer { recipe: QueuedPayload::new(payload), mentions, holders: Vec::new() };
        let constant = Arc::new(Self { id, recipe: Some(recipe) });
        lock(&OFFERS).insert(id, offer);
        lock(&ORIGINALS).insert(id, Arc::downgrade(&constant));
        Ok(constant)
    }

    pub fn with_id(id: u64) -> Arc<Self> {
        let original = lock(&ORIGINALS).get(&id).cloned();
        original.and_then(|it| it.upgrade()).unwrap_or_else(|| Arc::new(Self { id, recipe: None }))
    }

    /// What [`Self::from_stored`] needs in another process; `None` for a copy or a deleted constant.
    pub fn stored_recipe(&self) -> Result<Option<PayloadView>> {
        let read = |offer: &Offer| offer.recipe.with(|recipe| recipe.try_clone()?.into_view());
        lock(&OFFERS).get(&self.id).map(read).transpose().map_err(Payload::transfer_error)
    }

    /// A constant that came with a job. This process then supplies it to its own pools.
    pub fn from_stored(id: u64, recipe: &[u8]) -> Result<Arc<Self>> {
        if lock(&OFFERS).contains_key(&id) {
            return Ok(Self::with_id(id));
        }
        let payload = || Payload::from_bytes(recipe).map_err(Payload::transfer_error);
        let constant = Self::offer_as(id, Value::encoded(payload()?)?, payload()?, Vec::new())?;
        // A worker builds the value once for all its tasks.
        lock(&OF_JOB).extend(is_worker().then(|| constant.clone()));
        Ok(constant)
    }

    pub fn exists(&self) -> bool {
        self.recipe.is_none() || lock(&OFFERS).contains_key(&self.id)
    }

    fn fetch_recipe(&self) -> Result<Value> {
        let ask = || {
            client_link::send(FromWorker::NeedConstant(self.id), &Payload::default())?;
            client_link::next_order(|order| matches!(order, ToWorker::Constant(())))
        };
        let fetched = match &self.recipe {
            Some(recipe) if self.exists() => return Ok(recipe.clone()),
            None if is_pool_worker() => ask().map_err(Payload::transfer_error)?.1,
            _ => Payload::default(),
        };
        if fetched.size() == 0 {
            fail!(
                ErrorId::ConstantGone,
                "this constant has been deleted, or belongs to another Octave. Make it again \
                 in this one."
            );
        }
        octave()?.host.hold(&Value::Borrowed(Value::encoded(fetched)?.into()))
    }

    /// The array of a broadcast. A 32-bit worker caches none, or past loops would fill its address space.
    pub fn array(&self) -> Result<Value> {
        if IS_32_BIT { Ok(self.fetch_recipe()?.item(0)) } else { self.value() }
    }

    pub fn value(&self) -> Result<Value> {
        if let Some(built) = lock(&BUILT).get(&self.id) {
            return Ok(built.value.clone());
        }
        let (host, recipe) = (octave()?.host, self.fetch_recipe()?);
        let (first, Value::Cell(outline)) = (recipe.item(0), host.outline(&recipe)?) else {
            fail!(ErrorId::ValueDamaged, "a constant's data is damaged. Make the constant again.");
        };
        let value = match outline.first() {
            None => fail!(
                ErrorId::ConstantNotHere,
                "this constant was made from a Composite, so only the workers that had its values \
                 can read it. After a worker's death, or for a new pool, make both again."
            ),
            Some(Value::Function(_)) => host.invoke_set_up(&first)?.map_err(|it| it.error)?.item(0),
            _ => first,
        };
        let clean_up = (outline.len() > 1).then(|| recipe.item(1));
        lock(&BUILT).insert(self.id, Built { value: value.clone(), clean_up });
        Ok(value)
    }

    /// Sets this process's own value, for a constant that is made from a Composite.
    pub fn set_local_value(&self, value: Value) -> Result<()> {
        // The request makes the client record this worker as a holder, and release the value later.
        self.fetch_recipe()?;
        lock(&BUILT).insert(self.id, Built { value, clean_up: None });
        Ok(())
    }

    /// Deletes the constant on all workers. A copy cannot do this.
    pub fn revoke(&self) {
        let Some(offer) = self.recipe.as_ref().and_then(|_| lock(&OFFERS).remove(&self.id)) else {
            return;
        };
        for worker in offer.holders.iter().filter_map(Weak::upgrade) {
            // A socket that fails here fails at its next read too.
            worker.send(ToWorker::Release(self.id), &Payload::default()).ok();
        }
        lock(&ORIGINALS).remove(&self.id);
        release(self.id);
    }
}

impl Drop for Constant {
    fn drop(&mut self) {
        self.revoke();
    }
}
