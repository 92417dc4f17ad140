//! `parallel.pool.DataQueue` and `PollableDataQueue`.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::object::{Class, Object, Record};
use parhive_interp::value::Value;
use parhive_pool::callbacks;
use parhive_pool::queue::DataQueue;

use crate::common::arguments::{deadline_after, require_function};
use crate::common::handle::Handle;

pub const DATA_QUEUE: Class = Class {
    name: "parallel.pool.DataQueue",
    properties: &["QueueLength"],
    revive: Some(revive),
    ..Class::DEFAULT
};
pub const POLLABLE: Class = Class { name: "parallel.pool.PollableDataQueue", ..DATA_QUEUE };
pub const LISTENER: Class =
    Class { name: "event.listener", properties: &["Callback"], ..Class::DEFAULT };

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let is_pollable = record.class.name == POLLABLE.name;
    Ok(Arc::new(Handle(DataQueue::with_id(record.identity_in("Key")?, is_pollable))))
}

impl Object for Handle<DataQueue> {
    fn class(&self) -> &'static Class {
        if self.is_pollable { &POLLABLE } else { &DATA_QUEUE }
    }

    fn get(&self, _: &str) -> Result<Value> {
        callbacks::wait_until(Some(Instant::now()), || Ok(false))
            .map(|_| self.waiting_messages().into())
    }

    fn identity(&self) -> u64 {
        self.id
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        Ok(vec![("Key".into(), (self.id as f64).into())])
    }

    fn delete(&self) -> Result<()> {
        self.remove_listeners(|_| true);
        Ok(())
    }
}

struct Listener {
    queue: Weak<DataQueue>,
    number: u64,
    function: Value,
}

impl Object for Listener {
    fn class(&self) -> &'static Class {
        &LISTENER
    }

    fn get(&self, _: &str) -> Result<Value> {
        Ok(self.function.clone())
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.queue.upgrade().is_some_and(|queue| queue.has_listener(self.number)))
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        Ok(Vec::new())
    }

    fn delete(&self) -> Result<()> {
        self.queue.upgrade().inspect(|queue| queue.remove_listeners(|it| it == self.number));
        Ok(())
    }
}

fn queue(value: &Value) -> Result<Arc<DataQueue>> {
    Handle::target(value).map_or_else(|| value.invalid("The first argument", "one queue"), Ok)
}

/// The value is the call's second argument.
pub fn send(to: &Value) -> Result<()> {
    queue(to)?.send(octave()?.host.pack(ValueSource::Argument(ArgumentRef::whole(1)), false)?.0)
}

/// `poll(queue, [seconds])`
pub fn poll(from: &Value, seconds: Option<&Value>) -> Result<Value> {
    let queue = queue(from)?;
    if !queue.is_pollable {
        fail!(
            ErrorId::Usage,
            "a DataQueue cannot be polled. Use afterEach, or a PollableDataQueue."
        );
    }
    let deadline = if seconds.is_some() { deadline_after(seconds)? } else { Some(Instant::now()) };
    let mut message = None;
    callbacks::wait_until(deadline, || {
        message = message.take().map_or_else(|| queue.poll(), |it| Ok(Some(it)))?;
        if message.is_none() && seconds.is_some() {
            parhive_pool::queue::release_senders();
        }
        Ok(message.is_some())
    })?;
    let has_one = message.is_some();
    Ok(Value::Cell(vec![message.unwrap_or(Value::EMPTY), has_one.into()]).spread())
}

/// `afterEach(queue, function)`
pub fn after_each(of: &Value, function: &Value) -> Result<Value> {
    let queue = queue(of)?;
    if queue.is_pollable {
        fail!(ErrorId::Usage, "a PollableDataQueue has no afterEach. Use poll, or a DataQueue.");
    }
    require_function(function)?;
    let function = octave()?.host.keep(ValueSource::Argument(ArgumentRef::whole(1)))?;
    let number = queue.add_listener(function.clone())?;
    callbacks::run()?;
    Ok(Arc::new(Listener { queue: Arc::downgrade(&queue), number, function }).into())
}
