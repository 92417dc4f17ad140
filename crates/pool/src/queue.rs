//! Data queues. A queue lives in the process that made it, and its copies elsewhere send to it. One
//! that any worker may poll lives in the client.

pub(crate) mod routes;

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use parhive_core::{Error, ErrorId, Result, fail, lock, units};
use parhive_interp::host::INTERRUPT_POLL_INTERVAL;
use parhive_interp::interpreter::octave;
use parhive_interp::object::random_identity;
use parhive_interp::role::is_pool_worker;
use parhive_interp::value::Value;
use parhive_protocol::worker::{FromWorker, QueueAnswer, QueueQuery, ToWorker};
use parhive_transport::{Payload, PayloadView};
use parhive_worker::client_link;

use self::routes::{here, host_of};
use crate::peer::PostCredit;
use crate::{callbacks, deferred};

/// A queue that nobody reads takes this much before it makes its senders wait.
const MAX_UNREAD_BYTES: u64 = 64 << 20;
const MESSAGE_OVERHEAD: u64 = 64;

/// Whether any queue may be holding back a sender's credit.
static HOLDS_SENDERS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum QueueKind {
    Callbacks,
    PolledByCreator,
    PolledAnywhere,
}

pub struct DataQueue {
    pub id: u64,
    pub kind: QueueKind,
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
    fn pop(&mut self) -> Option<PayloadView> {
        let message = self.messages.pop_front()?;
        self.bytes -= message.len() as u64 + MESSAGE_OVERHEAD;
        self.credits.pop_front();
        Some(message)
    }
}

/// On a worker: delivers what has arrived for its own queues.
pub fn deliver_incoming() {
    for (id, message) in client_link::take_queue_values() {
        match message {
            Some(message) => _ = here(id).inspect(|queue| queue.push(message, None)),
            None => routes::close(id),
        }
    }
}

/// Returns the credits that no callback is about to return. A wait for the senders' work calls this,
/// or it would deadlock.
pub fn release_senders() {
    if !HOLDS_SENDERS.swap(false, Relaxed) {
        return;
    }
    for queue in routes::all_here() {
        if let Some(mut inbox) = queue.inbox.as_ref().map(lock) {
            if inbox.listeners.is_empty() || deferred::is_inside_callback() {
                inbox.credits.clear();
            }
            HOLDS_SENDERS.fetch_or(!inbox.credits.is_empty(), Relaxed);
        }
    }
}

impl DataQueue {
    pub fn new(kind: QueueKind) -> Result<Arc<Self>> {
        let id = random_identity();
        let tell_client =
            |news| client_link::send(news, &Payload::default()).map_err(Payload::transfer_error);
        deferred::expect();
        if is_pool_worker() && kind == QueueKind::PolledAnywhere {
            return tell_client(FromWorker::HostQueue(id)).map(|()| Self::with_id(id, kind));
        } else if is_pool_worker() {
            tell_client(FromWorker::OwnsQueue(id))?;
        }
        Ok(Self::with_inbox(id, kind))
    }

    pub(crate) fn with_inbox(id: u64, kind: QueueKind) -> Arc<Self> {
        let queue = Arc::new(Self { id, kind, inbox: Some(Mutex::default()) });
        routes::add_here(&queue);
        queue
    }

    /// The original queue if this process has it, and otherwise a copy that sends to it.
    pub fn with_id(id: u64, kind: QueueKind) -> Arc<Self> {
        here(id).unwrap_or_else(|| Arc::new(Self { id, kind, inbox: None }))
    }

    fn inbox(&self, function: &str) -> Result<std::sync::MutexGuard<'_, Inbox>> {
        let Some(inbox) = &self.inbox else {
            fail!(
                ErrorId::QueueElsewhere,
                "{function} works only where the queue was made. To receive on a worker, make a \
                 queue there, or a PollableDataQueue with the Destination 'any'."
            );
        };
        Ok(lock(inbox))
    }

    /// Asks the client, if the queue is there for any worker to poll.
    fn query(&self, takes: bool) -> Result<Option<(QueueAnswer, Payload)>> {
        if self.inbox.is_some() || self.kind != QueueKind::PolledAnywhere || !is_pool_worker() {
            return Ok(None);
        }
        let ask = || {
            let query = FromWorker::QueryQueue(QueueQuery { queue: self.id, takes });
            client_link::send(query, &Payload::default())?;
            client_link::next_order(|order| matches!(order, ToWorker::QueueAnswer(_)))
        };
        Ok(match ask().map_err(Payload::transfer_error)? {
            (ToWorker::QueueAnswer(answer), value) => Some((answer, value)),
            _ => None,
        })
    }

    pub fn waiting_messages(&self) -> Result<usize> {
        Ok(match self.query(false)? {
            Some((answer, _)) => answer.length as usize,
            None => self.inbox.as_ref().map_or(0, |inbox| lock(inbox).messages.len()),
        })
    }

    pub fn is_closed(&self) -> Result<bool> {
        if is_pool_worker() && self.kind != QueueKind::Callbacks {
            client_link::receive_within(Duration::ZERO).map_err(Payload::transfer_error)?;
            deliver_incoming();
        }
        Ok(routes::is_closed(self.id))
    }

    /// For a copy that was made of a closed queue.
    pub fn mark_closed(&self) {
        routes::close(self.id);
    }

    pub fn close(&self) -> Result<()> {
        routes::close(self.id);
        match is_pool_worker() {
            true => client_link::send(FromWorker::CloseQueue(self.id), &Payload::default())
                .map_err(Payload::transfer_error),
            false => Ok(()),
        }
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
        if self.is_closed()? {
            fail!(
                ErrorId::QueueClosed,
                "this queue has been closed, and takes no more values. Make another."
            );
        } else if self.inbox.is_some() {
            self.push(value.into_lasting_view().map_err(Payload::transfer_error)?, None);
            return callbacks::run();
        } else if !is_pool_worker() {
            let Some(worker) = host_of(self.id) else {
                fail!(
                    ErrorId::QueueUnreachable,
                    "this queue's process has ended, or is not part of this one's pool. Queues \
                     link only a pool's client and its workers; a job has its ValueStore."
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

    /// Returns the oldest value, and whether the queue is closed.
    pub fn poll(&self) -> Result<(Option<Value>, bool)> {
        if let Some((QueueAnswer { is_closed, .. }, value)) = self.query(true)? {
            // Cancelled or repeated work is given no value, even if the queue has some.
            return Ok(((value.size() > 0).then(|| Value::encoded(value)).transpose()?, is_closed));
        }
        // In this order, so that no value that came before the close is missed.
        let is_closed = self.is_closed()?;
        Ok((self.inbox("poll")?.pop().map(Value::from_view), is_closed))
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
        let message = Value::from_view(message);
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
            routes::remove(self.id);
        }
    }
}
