//! Payloads, for the C++ that encodes and decodes values.

use std::sync::Arc;

use parhive_core::Result;
pub use parhive_transport::range::fill_range;
use parhive_transport::{Payload, PayloadView, PayloadWriter};

use crate::Outcome;

pub struct Writer(PayloadWriter);

pub fn new_writer() -> Box<Writer> {
    Box::new(Writer(PayloadWriter::default()))
}

impl Writer {
    pub fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        Ok(self.0.write(bytes)?)
    }

    pub fn take(&mut self) -> Outcome<Payload> {
        Ok(std::mem::take(&mut self.0).finish()?)
    }
}

pub fn check_size(dims: &[u64]) -> Outcome<()> {
    Ok(parhive_transport::word_size::check_size(dims)?)
}

/// A failure to map it waits for the reader, so that it fails an order and not the worker.
#[derive(Clone)]
pub struct View(pub Result<Arc<PayloadView>>);

impl Default for View {
    fn default() -> Self {
        Self(Ok(Arc::default()))
    }
}

pub fn copy_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.into()
}

pub fn view_of(bytes: &[u8]) -> Box<View> {
    View::new(PayloadView::Owned(bytes.into()))
}

impl View {
    pub fn new(view: PayloadView) -> Box<Self> {
        Box::new(Self(Ok(view.into())))
    }

    pub fn of(payload: Payload) -> Box<Self> {
        Box::new(Self(payload.into_view().map(Arc::new).map_err(Payload::no_room)))
    }

    pub fn bytes(&self) -> Outcome<&[u8]> {
        Ok(self.0.as_deref().map_err(Clone::clone)?)
    }

    pub fn is_mapped(&self) -> bool {
        matches!(self.0.as_deref(), Ok(PayloadView::Mapped(_)))
    }

    pub fn share(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}
