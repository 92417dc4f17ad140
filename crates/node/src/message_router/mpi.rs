//! Carries this node's letters over MPI, where each node is one rank. One thread makes all the
//! calls. MPI can wait only by spinning, so that thread polls, and sleeps more the less it finds.

mod library;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::sync::mpsc as blocking;
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use library::{Library, Request};
use parhive_core::{Context, ErrorId, Result, fail};
use parhive_protocol::spmd::{Letter, Route};
use parhive_transport::{AsyncLink, Packet, Payload, PayloadView, PayloadWriter};
use prost::Message;
use tokio::sync::mpsc;

use super::mailboxes::Postman;

const HEAD: i32 = 1;
const BODY: i32 = 2;
const PIECE: usize = 1 << 20;
/// A smaller value travels within its head.
const SMALL: usize = 4 << 10;
const SPIN: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);

/// Its value follows in pieces, unless it is `small`.
#[derive(Clone, PartialEq, prost::Message)]
struct Head {
    #[prost(uint32, tag = "1")]
    mailbox: u32,
    #[prost(bytes = "vec", tag = "2")]
    letter: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    small: Vec<u8>,
    #[prost(uint64, tag = "4")]
    size: u64,
}

struct Parcel {
    rank: usize,
    head: Vec<u8>,
    body: PayloadView,
}

type Arrival = io::Result<(Head, Payload)>;

pub struct World {
    /// This node's among the allocation's.
    pub place: usize,
    ranks: BTreeMap<String, usize>,
    parcels: RefCell<Option<blocking::Sender<Parcel>>>,
    arrivals: tokio::sync::Mutex<mpsc::UnboundedReceiver<Arrival>>,
    thread: Cell<Option<JoinHandle<()>>>,
}

/// Each rank's place among the `count` nodes: the one that it knows of itself, if all do and none
/// share one, and otherwise its rank.
fn places(library: &Library, count: usize, own: Option<usize>) -> Result<Vec<usize>> {
    if library.size != count {
        fail!(
            ErrorId::MpiMismatch,
            "MPI has {} of the job's {count} nodes in its world, so its launcher and its library do \
             not belong together. Set MpiLauncher and MpiLibrary to one MPI's, as in 'srun \
             --mpi=pmi2' for MPICH.",
            library.size
        );
    }
    let told: Vec<_> =
        library.gather(own.unwrap_or(count) as u32).into_iter().map(|it| it as usize).collect();
    let mut sorted = told.clone();
    sorted.sort_unstable();
    Ok(if sorted.into_iter().eq(0..count) { told } else { (0..count).collect() })
}

impl World {
    /// Returns once all the `nodes` have joined.
    pub fn join(libraries: Vec<String>, nodes: &[String], own: Option<usize>) -> Result<Rc<Self>> {
        let ((parcels, unsent), (arrived, arrivals)) =
            (blocking::channel(), mpsc::unbounded_channel());
        let ((tell, told), count) = (blocking::channel(), nodes.len());
        let body = move || {
            let started =
                Library::start(&libraries).and_then(|it| Ok((places(&it, count, own)?, it)));
            match started {
                Ok((places, library)) => {
                    _ = tell.send(Ok((places[library.rank], places)));
                    carry(&library, &unsent, &arrived);
                    library.finish();
                }
                Err(error) => _ = tell.send(Err(error)),
            }
        };
        let advice = "Check the limits on processes and memory (ulimit -a).";
        let thread = std::thread::Builder::new().spawn(body).context(
            ErrorId::MpiFailed,
            "MPI cannot start",
            advice,
        )?;
        let (place, places) =
            told.recv().context(ErrorId::MpiFailed, "MPI cannot start", advice)??;
        let ranks = places
            .into_iter()
            .enumerate()
            .map(|(rank, place)| (nodes[place].clone(), rank))
            .collect();
        let (parcels, arrivals, thread) =
            (Some(parcels).into(), arrivals.into(), Some(thread).into());
        Ok(Rc::new(Self { place, ranks, parcels, arrivals, thread }))
    }

    /// Returns once all nodes have left. A node that ends without this ends the others.
    pub fn leave(&self) {
        self.parcels.take();
        self.thread.take().map(JoinHandle::join);
    }

    pub(super) async fn serve(
        self: Rc<Self>,
        outbox: AsyncLink,
        postman: Rc<Postman>,
    ) -> io::Result<()> {
        let send = async {
            while let Some(packet) = outbox.receive().await? {
                let Packet { message: mut letter, payload, .. } = packet.decode::<Letter>()?;
                let Some(Route { to, .. }) = letter.route.take() else { continue };
                let rank = *self.ranks.get(&to.node).ok_or(io::ErrorKind::NotFound)?;
                let (letter, mut body) = (letter.encode_to_vec(), payload.into_lasting_view()?);
                let mut head = Head {
                    mailbox: to.mailbox,
                    letter,
                    small: Vec::new(),
                    size: body.len() as u64,
                };
                if body.len() <= SMALL {
                    (head.small, head.size, body) =
                        (body.to_vec(), 0, PayloadView::Owned(Vec::new()));
                }
                let parcel = Parcel { rank, head: head.encode_to_vec(), body };
                self.parcels.borrow().as_ref().map(|parcels| parcels.send(parcel));
            }
            Ok(())
        };
        let deliver = async {
            let mut arrivals = self.arrivals.lock().await;
            while let Some((head, payload)) = arrivals.recv().await.transpose()? {
                postman.deliver(head.mailbox, &head.letter, &payload).await?;
            }
            Ok(())
        };
        let ended: io::Result<()> =
            tokio::select! { ended = send => ended, ended = deliver => ended };
        // Workers would wait for ever for a letter that is lost.
        ended.inspect_err(|cause| {
            tracing::error!(
                "a message between nodes is lost, which ends the job under MPI: {cause}"
            );
            std::process::exit(1)
        })
    }
}

fn receive(library: &Library, rank: usize, size: usize, buffer: &mut Vec<u8>) -> Arrival {
    buffer.resize(size.max(PIECE), 0);
    library.receive(&mut buffer[..size], rank, HEAD);
    let (head, mut writer) = (Head::decode(&buffer[..size])?, PayloadWriter::default());
    writer.write(&head.small)?;
    // The sender has begun all the pieces with the head, so none of these waits for long.
    for start in (0..head.size).step_by(PIECE) {
        let piece = &mut buffer[..PIECE.min((head.size - start) as usize)];
        library.receive(piece, rank, BODY);
        writer.write(piece)?;
    }
    Ok((head, writer.finish()?))
}

fn carry(
    library: &Library,
    unsent: &blocking::Receiver<Parcel>,
    arrived: &mpsc::UnboundedSender<Arrival>,
) {
    let (mut under_way, mut buffer) = (VecDeque::<(Vec<Request>, Parcel)>::new(), Vec::new());
    let mut last_use = Instant::now();
    loop {
        let idle = last_use.elapsed();
        let pause = if idle < SPIN || !under_way.is_empty() {
            Duration::ZERO
        } else {
            (idle / 8).min(LONGEST_SLEEP)
        };
        match unsent.recv_timeout(pause) {
            Ok(parcel) => {
                let pieces = [(&parcel.head[..], HEAD)]
                    .into_iter()
                    .chain(parcel.body.chunks(PIECE).map(|it| (it, BODY)));
                // SAFETY: the parcel's bytes lie on the heap, and are kept with its requests.
                let requests = pieces
                    .map(|(bytes, tag)| unsafe { library.start_send(bytes, parcel.rank, tag) });
                under_way.push_back((requests.collect(), parcel));
                last_use = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) => std::thread::yield_now(),
            Err(RecvTimeoutError::Disconnected) => return std::mem::forget(under_way),
        }
        under_way.retain_mut(|(requests, _)| {
            requests.retain_mut(|request| !library.is_done(request));
            !requests.is_empty()
        });
        // The first probe may only bring a message in, for the second to find.
        if let Some((rank, size)) = library.probe(HEAD).or_else(|| library.probe(HEAD)) {
            _ = arrived.send(receive(library, rank, size, &mut buffer));
            last_use = Instant::now();
        }
    }
}
