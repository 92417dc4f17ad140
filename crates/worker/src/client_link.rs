//! A worker's link to its client. It is one for the process, since the user's code reaches it too,
//! through queues and constants.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use parhive_protocol::worker::{FromWorker, POST_WINDOW, ToWorker, ToWorkerEnvelope, cost_of_post};
use parhive_sys::poll::{self, Interest};
use parhive_transport::{Link, Packet, Payload, PayloadView};

/// A worker stays awake this long for its next order. To wake it would cost the sender more than a
/// short call takes.
const EAGERNESS: Duration = Duration::from_micros(100);

struct Inbox {
    link: Link,
    /// In the order of their arrival.
    orders: VecDeque<(ToWorker, Payload)>,
    /// Each with the number of its queue.
    mail: Vec<(u64, PayloadView)>,
    /// The cost of the posts that the client has not taken.
    untaken: u64,
}

static SENDER: OnceLock<Link> = OnceLock::new();
static INBOX: OnceLock<Mutex<Inbox>> = OnceLock::new();

pub(crate) fn open(socket: OwnedFd) -> io::Result<()> {
    let link = socket.try_clone()?.into();
    let (orders, mail, untaken) = Default::default();
    INBOX.get_or_init(|| Mutex::new(Inbox { link, orders, mail, untaken }));
    SENDER.get_or_init(|| socket.into());
    Ok(())
}

fn inbox() -> io::Result<MutexGuard<'static, Inbox>> {
    Ok(INBOX.get().ok_or(ErrorKind::NotConnected)?.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Inbox {
    fn take(&mut self, wanted: impl Fn(&ToWorker) -> bool) -> Option<(ToWorker, Payload)> {
        let place = self.orders.iter().position(|(order, _)| wanted(order))?;
        self.orders.remove(place)
    }

    /// Fails with `UnexpectedEof` once the client has gone.
    fn sort(&mut self, packet: Option<Packet<ToWorkerEnvelope>>) -> io::Result<()> {
        let Packet { message, payload, .. } = packet.ok_or(ErrorKind::UnexpectedEof)?;
        match message.body.ok_or_else(|| io::Error::other("an unknown order"))? {
            ToWorker::Taken(cost) => self.untaken = self.untaken.saturating_sub(cost),
            ToWorker::Post(queue) => self.mail.push((queue, payload.into_lasting_view()?)),
            order => self.orders.push_back((order, payload)),
        }
        Ok(())
    }
}

pub fn send(report: FromWorker, payload: &Payload) -> io::Result<()> {
    SENDER.get().ok_or(ErrorKind::NotConnected)?.send_with(&report.sealed(), payload, &[])
}

/// Waits for the first order that is `wanted`, and leaves the others for later.
pub fn next_order(wanted: impl Fn(&ToWorker) -> bool) -> io::Result<(ToWorker, Payload)> {
    let mut inbox = inbox()?;
    loop {
        if let Some(order) = inbox.take(&wanted) {
            return Ok(order);
        }
        let packet = receive_eagerly(&mut inbox.link)?;
        inbox.sort(packet)?;
    }
}

/// As [`next_order`], but it gives up after one wait of at most `timeout`.
pub fn order_within(
    timeout: Duration,
    wanted: impl Fn(&ToWorker) -> bool,
) -> io::Result<Option<Payload>> {
    listen(timeout)?;
    Ok(inbox()?.take(wanted).map(|(_, payload)| payload))
}

fn receive_eagerly(link: &mut Link) -> io::Result<Option<Packet<ToWorkerEnvelope>>> {
    let began = Instant::now();
    while began.elapsed() < EAGERNESS {
        match link.try_receive() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::yield_now(),
            packet => return packet,
        }
    }
    link.receive()
}

/// Reads all that has come, after waiting at most `timeout` for something.
pub fn listen(timeout: Duration) -> io::Result<()> {
    let mut inbox = inbox()?;
    // A signal only ends the wait early.
    poll::wait([(inbox.link.as_fd(), Interest::Read)], Some(timeout)).ok();
    loop {
        match inbox.link.try_receive() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            packet => inbox.sort(packet?)?,
        }
    }
}

pub fn take_mail() -> Vec<(u64, PayloadView)> {
    inbox().map(|mut inbox| std::mem::take(&mut inbox.mail)).unwrap_or_default()
}

/// False if the client must first take earlier posts.
pub fn try_post(queue: u64, value: &Payload) -> io::Result<bool> {
    let mut inbox = inbox()?;
    if inbox.untaken >= POST_WINDOW {
        return Ok(false);
    }
    inbox.untaken += cost_of_post(value.size());
    send(FromWorker::Post(queue), value).map(|()| true)
}
