//! Workers ask for the client's globals and other state when their code first uses it. Only Octave's
//! thread can answer, which it does in every wait and between any two statements.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use parhive_core::Result;
use parhive_wire::message::worker::ToWorker;
use parhive_wire::{Payload, PayloadView};

use crate::interpreter::{Source, octave};
use crate::lock;
use crate::pool::Peer;

struct Request {
    asker: Weak<Peer>,
    number: u64,
    question: PayloadView,
}

static WAITING: Mutex<VecDeque<Request>> = Mutex::new(VecDeque::new());
/// The evaluator reads this before each statement.
pub static ARE_WAITING: AtomicBool = AtomicBool::new(false);

pub(crate) fn arrive(asker: &Arc<Peer>, number: u64, question: PayloadView) {
    let mut waiting = lock(&WAITING);
    waiting.push_back(Request { asker: Arc::downgrade(asker), number, question });
    ARE_WAITING.store(true, Relaxed);
}

pub fn answer() -> Result<()> {
    if !ARE_WAITING.swap(false, Relaxed) {
        return Ok(());
    }
    let next = || lock(&WAITING).pop_front();
    while let Some(request) = next() {
        let Some(asker) = request.asker.upgrade() else { continue };
        let answer = octave()?.host.pack(Source::Answer(&request.question), false);
        let send =
            |(it, _)| asker.send(ToWorker::State(request.number), &it).map_err(Payload::no_room);
        // After Ctrl-C, a future still waits for its answer.
        answer.and_then(send).inspect_err(|_| arrive(&asker, request.number, request.question))?;
    }
    Ok(())
}
