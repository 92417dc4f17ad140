//! Payloads, for the C++ that encodes and decodes values.

use std::sync::Arc;

use parhive_wire::{Payload, PayloadView, PayloadWriter};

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

#[derive(Clone, Default)]
pub struct View(pub Arc<PayloadView>);

pub fn copy_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.into()
}

pub fn view_of(bytes: &[u8]) -> Box<View> {
    Box::new(View(PayloadView::Owned(bytes.into()).into()))
}

impl View {
    pub fn of(payload: Payload) -> Outcome<Box<Self>> {
        Ok(Box::new(Self(payload.into_view()?.into())))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_mapped(&self) -> bool {
        matches!(*self.0, PayloadView::Mapped(_))
    }

    pub fn share(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}
