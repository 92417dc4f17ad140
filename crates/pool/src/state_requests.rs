//! Workers ask for the client's globals and other state when their code first uses it. Octave's
//! thread answers in every wait and between any two statements. An answer that it has prepared
//! beforehand is sent at once, by any thread.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use parhive_core::{Result, lock};
use parhive_interp::interpreter::{ValueSource, octave};
use parhive_protocol::worker::{StateRequest, ToWorker};
use parhive_transport::{Payload, PayloadView};

use crate::peer::WorkerLink;

struct Request {
    asker: Weak<WorkerLink>,
    number: u64,
    question: PayloadView,
}

static WAITING: Mutex<VecDeque<Request>> = Mutex::new(VecDeque::new());
/// The evaluator reads this before each statement.
pub static ARE_WAITING: AtomicBool = AtomicBool::new(false);

/// By version: the answers that any thread may give.
static OFFERS: Mutex<BTreeMap<i64, Vec<u8>>> = Mutex::new(BTreeMap::new());

pub fn offer(version: i64, answer: Option<Vec<u8>>) {
    match answer {
        Some(answer) => lock(&OFFERS).insert(version, answer),
        None => lock(&OFFERS).remove(&version),
    };
}

pub(crate) fn on_request(
    asker: &Arc<WorkerLink>,
    StateRequest { id: number, version }: StateRequest,
    question: Payload,
) -> io::Result<()> {
    if let Some(answer) = lock(&OFFERS).get(&version) {
        return asker.send(ToWorker::State(number), &Payload::from_bytes(answer)?);
    }
    queue(Request { asker: Arc::downgrade(asker), number, question: question.into_view()? });
    Ok(())
}

fn queue(request: Request) {
    lock(&WAITING).push_back(request);
    ARE_WAITING.store(true, Relaxed);
}

pub fn answer() -> Result<()> {
    if !ARE_WAITING.swap(false, Relaxed) {
        return Ok(());
    }
    let next = || lock(&WAITING).pop_front();
    while let Some(request) = next() {
        let Some(asker) = request.asker.upgrade() else { continue };
        let answer = octave()?.host.pack(ValueSource::StateReply(&request.question), false);
        let send = |(it, _)| {
            asker.send(ToWorker::State(request.number), &it).map_err(Payload::transfer_error)
        };
        // After Ctrl-C, a future still waits for its answer.
        answer.and_then(send).inspect_err(|_| queue(request))?;
    }
    Ok(())
}
