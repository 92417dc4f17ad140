//! A payload that waits in a queue. Any number may wait, but only a few keep their descriptors; the
//! rest are mapped or copied.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Payload, PayloadView};

const MAX_DESCRIPTORS: usize = 64;
/// How many queued payloads of this process hold a descriptor.
static DESCRIPTORS: AtomicUsize = AtomicUsize::new(0);

pub struct QueuedPayload(Form);

enum Form {
    Ready(Payload),
    Viewed(PayloadView),
}

impl QueuedPayload {
    pub fn new(payload: Payload) -> Self {
        let is_shared = matches!(payload, Payload::Shared(_));
        // One that cannot be mapped fails when it is read.
        if let Payload::Shared(file) = &payload
            && DESCRIPTORS.load(Relaxed) >= MAX_DESCRIPTORS
            && let Ok(view) = PayloadView::map(file)
        {
            return Self(Form::Viewed(view.lasting()));
        }
        DESCRIPTORS.fetch_add(is_shared.into(), Relaxed);
        Self(Form::Ready(payload))
    }

    /// Calls `send` with the payload, which is rebuilt if it gave up its descriptor.
    pub fn with<T>(&self, send: impl FnOnce(&Payload) -> io::Result<T>) -> io::Result<T> {
        match &self.0 {
            Form::Ready(payload) => send(payload),
            Form::Viewed(view) => send(&Payload::from_bytes(view)?),
        }
    }

    pub fn into_view(mut self) -> io::Result<PayloadView> {
        match &mut self.0 {
            Form::Ready(Payload::Inline(bytes)) => Ok(PayloadView::Owned(std::mem::take(bytes))),
            Form::Ready(shared) => shared.try_clone()?.into_view(),
            Form::Viewed(view) => Ok(std::mem::take(view)),
        }
    }
}

impl Drop for QueuedPayload {
    fn drop(&mut self) {
        DESCRIPTORS.fetch_sub(matches!(self.0, Form::Ready(Payload::Shared(_))).into(), Relaxed);
    }
}
