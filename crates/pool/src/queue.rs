//! Data queues. A queue lives in the process that made it, and its copies elsewhere send to it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use parhive_core::{Error, ErrorId, Result, fail, lock, units};
use parhive_interp::host::INTERRUPT_POLL_INTERVAL;
use parhive_interp::interpreter::octave;
use parhive_interp::object::random_identity;
use parhive_interp::role::is_pool_worker;
use parhive_interp::value::Value;
use parhive_protocol::worker::{FromWorker, ToWorker};
use parhive_transport::{Payload, PayloadView};
use parhive_worker::client_link;

use crate::peer::{PostCredit, WorkerLink};
use crate::{callbacks, deferred};

/// A queue that nobody reads takes this much before it makes its senders wait.
const MAX_UNREAD_BYTES: u64 = 64 << 20;
const MESSAGE_OVERHEAD: u64 = 64;

#[derive(Clone)]
enum Route {
    Here(Weak<DataQueue>),
    Worker(Weak<WorkerLink>),
}

static ROUTES: Mutex<BTreeMap<u64, Route>> = Mutex::new(BTreeMap::new());
/// Whether any queue may be holding back a sender's credit.
static HOLDS_SENDERS: AtomicBool = AtomicBool::new(false);

pub struct DataQueue {
    pub id: u64,
    pub is_pollable: bool,
    /// `None` in a copy.
    inbox: Option<Mutex<Inbox>>,
}

#[derive(Default)]
struct Inbox {
    messages: VecDeque<PayloadView>,
    bytes: u64,
    /// Those of the latest messages. Holding them slows their senders.
    credits: VecDeque<PostCredit>,
    listeners: Vec<(u64, Value)>,
    has_warned: bool,
}

impl Inbox {
    fn pop(&mut self) -> Option<Value> {
        let message = self.messages.pop_front()?;
        self.bytes -= message.len() as u64 + MESSAGE_OVERHEAD;
        self.credits.pop_front();
        Some(Value::from_view(message))
    }
}

fn here(id: u64) -> Option<Arc<DataQueue>> {
    let Route::Here(queue) = lock(&ROUTES).get(&id)?.clone() else { return None };
    queue.upgrade()
}

fn host_of(id: u64) -> Option<Arc<WorkerLink>> {
    let Route::Worker(peer) = lock(&ROUTES).get(&id)?.clone() else { return None };
    peer.upgrade()
}

/// Records that this worker has made the queue.
pub fn route_to(id: u64, worker: &Arc<WorkerLink>) {
    let mut routes = lock(&ROUTES);
    if routes.len().is_power_of_two() {
        routes.retain(|_, route| !matches!(route, Route::Worker(it) if it.strong_count() == 0));
    }
    routes.entry(id).or_insert_with(|| Route::Worker(Arc::downgrade(worker)));
}

/// Delivers or forwards a worker's post. A post to a queue that has been cleared is dropped.
pub fn on_post(id: u64, value: Payload, sender: &Arc<WorkerLink>) -> Result<()> {
    let credit = PostCredit::new(sender, value.size());
    match (here(id), host_of(id)) {
        (Some(queue), _) => {
            queue.push(value.into_lasting_view().map_err(Payload::transfer_error)?, Some(credit))
        }
        (_, Some(worker)) => {
            worker.send(ToWorker::Post(id), &value).map_err(Payload::transfer_error)?
        }
        (None, None) => {}
    }
    Ok(())
}

/// On a worker: delivers what has arrived for its own queues.
pub fn deliver_incoming() {
    for (id, message) in client_link::take_queue_values() {
        here(id).inspect(|queue| queue.push(message, None));
    }
}

/// Returns the credits that no callback is about to return. A wait for the senders' work calls this,
/// or it would deadlock.
pub fn release_senders() {
    if !HOLDS_SENDERS.swap(false, Relaxed) {
        return;
    }
    let ids: Vec<_> = lock(&ROUTES).keys().copied().collect();
    for queue in ids.into_iter().filter_map(here) {
        if let Some(mut inbox) = queue.inbox.as_ref().map(lock) {
            if inbox.listeners.is_empty() || deferred::is_inside_callback() {
                inbox.credits.clear();
            }
            HOLDS_SENDERS.fetch_or(!inbox.credits.is_empty(), Relaxed);
        }
    }
}

impl DataQueue {
    pub fn new(is_pollable: bool) -> Result<Arc<Self>> {
        let queue =
            Arc::new(Self { id: random_identity(), is_pollable, inbox: Some(Mutex::default()) });
        lock(&ROUTES).insert(queue.id, Route::Here(Arc::downgrade(&queue)));
        if is_pool_worker() {
            client_link::send(FromWorker::OwnsQueue(queue.id), &Payload::default())
                .map_err(Payload::transfer_error)?;
        }
        deferred::expect();
        Ok(queue)
    }

    /// The original queue if this process made it, and otherwise a copy that sends to it.
    pub fn with_id(id: u64, is_pollable: bool) -> Arc<Self> {
        here(id).unwrap_or_else(|| Arc::new(Self { id, is_pollable, inbox: None }))
    }

    fn inbox(&self, function: &str) -> Result<std::sync::MutexGuard<'_, Inbox>> {
        let Some(inbox) = &self.inbox else {
            fail!(
                ErrorId::QueueElsewhere,
                "{function} works only where the queue was made. To receive on a worker, make a \
                 queue there and send it to the client."
            );
        };
        Ok(lock(inbox))
    }

    pub fn waiting_messages(&self) -> usize {
        self.inbox.as_ref().map_or(0, |inbox| lock(inbox).messages.len())
    }

    fn push(self: &Arc<Self>, message: PayloadView, credit: Option<PostCredit>) {
        let Ok(mut inbox) = self.inbox("") else { return };
        inbox.bytes += message.len() as u64 + MESSAGE_OVERHEAD;
        inbox.messages.push_back(message);
        let has_listener = !inbox.listeners.is_empty();
        if has_listener {
            self.deliver_soon();
        }
        if let Some(credit) = credit.filter(|_| has_listener || inbox.bytes > MAX_UNREAD_BYTES) {
            inbox.credits.push_back(credit);
            HOLDS_SENDERS.store(true, Relaxed);
            if !has_listener && !std::mem::replace(&mut inbox.has_warned, true) {
                let message = format!(
                    "a queue holds over {} that nobody has read. Its senders are slowed, except \
                     while you wait for them. Call poll or afterEach.",
                    units::size(MAX_UNREAD_BYTES)
                );
                deferred::warn(Error::new(ErrorId::QueueFull, message));
            }
        }
    }

    pub fn send(self: &Arc<Self>, value: Payload) -> Result<()> {
        if self.inbox.is_some() {
            self.push(value.into_lasting_view().map_err(Payload::transfer_error)?, None);
            return callbacks::run();
        } else if !is_pool_worker() {
            let Some(worker) = host_of(self.id) else {
                fail!(
                    ErrorId::QueueUnreachable,
                    "this queue's process has ended, or is not part of this one's pool. Queues \
                     link only a pool's client and its workers; a job returns outputs instead."
                );
            };
            return worker.send(ToWorker::Post(self.id), &value).map_err(Payload::transfer_error);
        }
        while !client_link::try_post(self.id, &value).map_err(Payload::transfer_error)? {
            client_link::receive_within(INTERRUPT_POLL_INTERVAL)
                .map_err(Payload::transfer_error)?;
            if octave()?.host.interrupted() {
                return Err(Error::interrupted());
            }
        }
        Ok(())
    }

    pub fn poll(&self) -> Result<Option<Value>> {
        Ok(self.inbox("poll")?.pop())
    }

    /// Returns the number to remove it by. It also gets the messages that are already waiting.
    pub fn add_listener(self: &Arc<Self>, function: Value) -> Result<u64> {
        let (mut inbox, number) = (self.inbox("afterEach")?, random_identity());
        if inbox.listeners.is_empty() {
            (0..inbox.messages.len()).for_each(|_| self.deliver_soon());
        }
        inbox.listeners.push((number, function));
        Ok(number)
    }

    pub fn has_listener(&self, number: u64) -> bool {
        self.inbox("").is_ok_and(|inbox| inbox.listeners.iter().any(|it| it.0 == number))
    }

    pub fn remove_listeners(&self, which: impl Fn(u64) -> bool) {
        self.inbox("").map(|mut inbox| inbox.listeners.retain(|it| !which(it.0))).ok();
    }

    fn deliver_soon(self: &Arc<Self>) {
        let queue = self.clone();
        deferred::push(move || queue.deliver());
    }

    fn deliver(&self) -> Result<()> {
        let mut inbox = self.inbox("")?;
        let listeners = inbox.listeners.clone();
        let Some(message) = (!listeners.is_empty()).then(|| inbox.pop()).flatten() else {
            return Ok(());
        };
        drop(inbox);
        let host = octave()?.host;
        for (_, function) in listeners {
            if let Err(failure) = host.invoke(&function, std::slice::from_ref(&message), 0)? {
                let origin = parhive_interp::interpreter::error_location(&failure);
                let message =
                    format!("a queue's afterEach function failed{origin}: {}", failure.error);
                host.warn(Error::new(ErrorId::QueueCallbackFailed, message));
            }
        }
        Ok(())
    }
}

impl Drop for DataQueue {
    fn drop(&mut self) {
        if self.inbox.is_some() {
            lock(&ROUTES).remove(&self.id);
        }
    }
}
