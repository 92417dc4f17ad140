//! Moves one worker's letters. Whichever thread holds it keeps the mailbox empty, even while it waits
//! to send, so two workers never block each other.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use parhive_core::{Error, ErrorId, Result};
use parhive_protocol::spmd::{Company, Content, Letter, Route};
use parhive_sys::poll::{self, Interest, Poller};
use parhive_sys::signal::without_signals;
use parhive_transport::{COURIER, Link, Packet, Parked, Payload, is_hang_up, request_mailbox};
use prost::Message;

use crate::block_state::{Desk, cost_of};
use crate::lock;
use crate::team::Interrupted;

/// The longest sleep. An interrupt usually ends it sooner.
pub const NAP: Duration = Duration::from_millis(100);
/// How often a sender looks for a worker that is about to be started.
const LOOK_AGAIN: Duration = Duration::from_millis(2);
/// Each takes a descriptor.
const MOST_LINKS: usize = 64;
/// A flood must not keep a thread from its own work.
const MOST_AT_ONCE: usize = 1024;

struct Mailbox {
    link: Link,
    /// The ways into the other mailboxes.
    links: BTreeMap<u32, Link>,
    /// Holds only `link`. The thread sleeps on it.
    bell: Arc<Poller>,
}

#[derive(Default)]
pub struct Post {
    /// `None` for a worker that is alone.
    mailbox: Option<Mailbox>,
    pub desk: Option<Desk>,
    latest_block: u64,
    /// For a block that this worker is about to hear of, each with its cost.
    early: Vec<(Letter, Parked, u64)>,
}

static OWN: OnceLock<Arc<Mutex<Post>>> = OnceLock::new();

pub fn own() -> Result<Arc<Mutex<Post>>> {
    let message = "this worker has no mailbox, since its node could not make a socket. Raise \
                   the limit on open files (ulimit -n) of the node or Octave.";
    OWN.get().cloned().ok_or_else(|| Error::new(ErrorId::SpmdNoMailbox, message))
}

/// Once in a worker's life.
pub fn open_mailbox(socket: OwnedFd) -> io::Result<()> {
    let bell = Arc::new(Poller::new()?);
    bell.add(&socket, 0, Interest::Read)?;
    let mailbox = Some(Mailbox { link: socket.into(), links: BTreeMap::new(), bell: bell.clone() });
    let post = OWN.get_or_init(|| Mutex::new(Post { mailbox, ..Post::default() }).into());
    let keep_empty = move || {
        loop {
            bell.wait(None, drop);
            let mut post = lock(post);
            if let (Err(error), Some(desk)) = (post.catch_up(&|| false), &mut post.desk) {
                desk.verdict.get_or_insert(error);
            }
        }
    };
    without_signals(|| std::thread::Builder::new().name("parhive-post".into()).spawn(keep_empty))
        .map(drop)
}

fn nap<const N: usize>(sources: [(BorrowedFd, Interest); N], time: Duration) {
    // A signal only ends it early.
    poll::wait(sources, Some(time)).ok();
}

impl Mailbox {
    /// False if it must be tried again. A letter for a dead worker is dropped: its block is over.
    fn try_send(&mut self, number: u32, letter: &[u8], payload: &Payload) -> io::Result<bool> {
        let mut send = || {
            if let Some(known) = self.links.get(&number) {
                match known.try_send(letter, payload, &[]) {
                    // Its worker may have been replaced.
                    Err(cause) if is_hang_up(&cause) => self.links.remove(&number),
                    sent => return sent,
                };
            } else if self.links.len() >= MOST_LINKS {
                self.links.pop_first();
            }
            let link = request_mailbox(&self.link, number)?;
            self.links.entry(number).or_insert(link).try_send(letter, payload, &[])
        };
        match send() {
            Err(it) if matches!(it.kind(), ErrorKind::WouldBlock | ErrorKind::NotFound) => {
                Ok(false)
            }
            Err(it) if !is_hang_up(&it) || number == COURIER => Err(it),
            _ => Ok(true),
        }
    }

    fn await_room(&self, number: u32) {
        let own = (self.link.as_fd(), Interest::Read);
        match self.links.get(&number) {
            Some(link) => nap([own, (link.as_fd(), Interest::Write)], NAP),
            None => nap([own], LOOK_AGAIN),
        }
    }
}

impl Post {
    pub fn begin(&mut self, company: Company) {
        self.latest_block = company.block;
        self.desk = Some(Desk::new(company));
        std::mem::take(&mut self.early)
            .into_iter()
            .for_each(|(letter, value, cost)| self.sort(letter, value, cost));
    }

    pub fn desk(&mut self) -> Result<&mut Desk> {
        self.desk.as_mut().ok_or_else(|| {
            Error::new(ErrorId::SpmdOver, "this spmd block is over. Send messages inside one.")
        })
    }

    fn sort(&mut self, letter: Letter, value: Parked, cost: u64) {
        if letter.block > self.latest_block {
            self.early.push((letter, value, cost));
        } else if let (Some(desk), Some(content)) = (&mut self.desk, letter.content.body)
            && letter.block == self.latest_block
        {
            desk.sort(letter.from, content, value, cost);
        }
    }

    fn accept(&mut self, letter: Letter, payload: Payload) -> io::Result<()> {
        let cost = cost_of(payload.size());
        self.sort(letter, Parked::new(payload), cost);
        Ok(())
    }

    fn collect(&mut self) -> io::Result<()> {
        for _ in 0..MOST_AT_ONCE {
            match self.mailbox.as_mut().map(|it| it.link.try_receive()) {
                Some(Ok(Some(Packet { message, payload, .. }))) => self.accept(message, payload)?,
                Some(Err(cause)) if cause.kind() != ErrorKind::WouldBlock => return Err(cause),
                _ => break,
            }
        }
        Ok(())
    }

    /// Sorts what has come, and sends what is due.
    pub fn catch_up(&mut self, interrupted: Interrupted) -> Result<()> {
        self.collect().map_err(Payload::no_room)?;
        self.send_due(interrupted)
    }

    pub fn send_due(&mut self, interrupted: Interrupted) -> Result<()> {
        while let Some((to, content)) = self.desk.as_mut().and_then(|desk| desk.unsent.pop()) {
            self.send(to, content, &Payload::default(), interrupted)?;
        }
        Ok(())
    }

    pub fn send(
        &mut self,
        to: u32,
        content: Content,
        payload: &Payload,
        interrupted: Interrupted,
    ) -> Result<()> {
        let Company { block, rank: from, addresses } = &self.desk()?.company;
        let mut letter =
            Letter { block: *block, from: *from, content: content.sealed(), route: None };
        let (Some(own), Some(other)) = (addresses.get(*from as usize), addresses.get(to as usize))
        else {
            return Ok(());
        };
        if to == *from {
            return payload
                .try_clone()
                .and_then(|it| self.accept(letter, it))
                .map_err(Payload::no_room);
        }
        letter.route =
            (own.node != other.node).then(|| Route { to: other.clone(), sender: own.mailbox });
        let (number, letter) =
            (letter.route.as_ref().map_or(other.mailbox, |_| COURIER), letter.encode_to_vec());
        while let Some(mailbox) = &mut self.mailbox
            && !mailbox.try_send(number, &letter, payload).map_err(Payload::no_room)?
        {
            if interrupted() {
                return Err(Error::interrupted());
            }
            mailbox.await_room(number);
            self.collect().map_err(Payload::no_room)?;
        }
        Ok(())
    }

    pub fn is_alone(&self) -> bool {
        self.mailbox.is_none()
    }

    pub fn await_letter(&self) {
        self.mailbox.iter().for_each(|it| nap([(it.link.as_fd(), Interest::Read)], NAP));
    }

    /// While Octave's own thread waits, a letter wakes that one alone.
    pub fn let_thread_listen(&self, listens: bool) {
        if let Some(Mailbox { bell, link, .. }) = &self.mailbox {
            let interest = if listens { Interest::Read } else { Interest::Nothing };
            bell.modify(link, 0, interest).ok();
        }
    }
}
