//! The client's socket to one worker. Any thread may send on it, and none ever waits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use parhive_core::lock;
use parhive_protocol::worker::{FromWorkerEnvelope, POST_WINDOW, ToWorker, cost_of_post};
use parhive_transport::{Link, Packet, Payload, QueuedPayload, is_hang_up};
use prost::Message;

use crate::reactor::Registration;

/// The bytes that a slot's workers have been sent, and have sent.
pub type Traffic = Arc<[AtomicU64; 2]>;

pub struct WorkerLink {
    registration: Registration,
    traffic: Traffic,
    socket: Mutex<Socket>,
    /// The credit for consumed posts that has not yet been returned to the worker.
    taken: AtomicU64,
}

struct Socket {
    link: Link,
    /// What the socket had no room for.
    unsent: VecDeque<(Vec<u8>, QueuedPayload)>,
}

/// False if there is no room. A send to a dead worker is no error: its node reports the death.
fn try_send(link: &Link, message: &[u8], payload: &Payload) -> io::Result<bool> {
    match link.try_send(message, payload, &[]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        Err(error) if !is_hang_up(&error) => Err(error),
        _ => Ok(true),
    }
}

impl WorkerLink {
    pub(crate) fn new(
        link: Link,
        registration: Registration,
        traffic: Traffic,
    ) -> io::Result<Arc<Self>> {
        registration.register(&link)?;
        let socket = Mutex::new(Socket { link, unsent: VecDeque::new() });
        Ok(Arc::new(Self { registration, traffic, socket, taken: AtomicU64::new(0) }))
    }

    pub fn send(&self, order: ToWorker, payload: &Payload) -> io::Result<()> {
        let (message, mut socket) = (order.sealed().encode_to_vec(), lock(&self.socket));
        self.traffic[0].fetch_add(message.len() as u64 + payload.size(), Relaxed);
        if !socket.unsent.is_empty() || !try_send(&socket.link, &message, payload)? {
            socket.unsent.push_back((message, QueuedPayload::new(payload.try_clone()?)));
            self.registration.watch_writable(&socket.link, true)?;
        }
        Ok(())
    }

    pub(crate) fn flush(&self) -> io::Result<()> {
        let mut socket = lock(&self.socket);
        while let Some((message, payload)) = socket.unsent.front() {
            if !payload.with(|payload| try_send(&socket.link, message, payload))? {
                break;
            }
            socket.unsent.pop_front();
            if socket.unsent.is_empty() {
                self.registration.watch_writable(&socket.link, false)?;
            }
        }
        Ok(())
    }

    pub(crate) fn try_receive(&self) -> io::Result<Option<Packet<FromWorkerEnvelope>>> {
        let packet = lock(&self.socket).link.try_receive_encoded()?;
        let size = packet.as_ref().map_or(0, |it| it.message.len() as u64 + it.payload.size());
        self.traffic[1].fetch_add(size, Relaxed);
        packet.map(Packet::decode).transpose()
    }
}

impl Drop for WorkerLink {
    fn drop(&mut self) {
        self.registration.deregister(&lock(&self.socket).link);
    }
}

/// Flow control for one post to a data queue. Until this is dropped, the post counts against its
/// sender's window.
pub struct PostCredit(Weak<WorkerLink>, u64);

impl PostCredit {
    pub fn new(sender: &Arc<WorkerLink>, bytes: u64) -> Self {
        Self(Arc::downgrade(sender), cost_of_post(bytes))
    }
}

impl Drop for PostCredit {
    fn drop(&mut self) {
        if let Some(sender) = self.0.upgrade()
            && sender.taken.fetch_add(self.1, Relaxed) + self.1 >= POST_WINDOW / 4
        {
            // A socket that fails here fails at its next read too.
            sender
                .send(ToWorker::PostsConsumed(sender.taken.swap(0, Relaxed)), &Payload::default())
                .ok();
        }
    }
}
