//! The mailboxes of one job's or pool's workers on this node, and the courier that carries their
//! letters to other nodes and back. Lives in a `LocalSet`.

mod courier;
pub mod mpi;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use parhive_store::files::as_bytes;
use parhive_wire::message::template::Fork;
use parhive_wire::tunnel::{self, Receiver};
use parhive_wire::{Access, AsyncLink, COURIER, Channel, Mailboxes, Payload, is_hang_up};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::local::own_folder;

/// How often it looks for a worker that is about to be started.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

const PREFIX: &str = "post-";

/// What carries letters to other nodes.
pub enum Link {
    /// With the job's own token.
    Tcp(Access),
    Mpi(Rc<mpi::World>),
}

pub struct Office {
    folder: TempDir,
    postman: Rc<Postman>,
    _courier: JoinSet<io::Result<()>>,
}

/// Puts letters in this node's mailboxes.
struct Postman {
    mailboxes: Mailboxes,
    links: RefCell<BTreeMap<u32, Rc<AsyncLink>>>,
}

impl Postman {
    /// A letter for a worker that has died is dropped, since its block is over.
    async fn deliver(&self, mailbox: u32, letter: &[u8], payload: &Payload) -> io::Result<()> {
        let known = self.links.borrow().get(&mailbox).cloned();
        if let Some(link) = known {
            match link.send(letter, payload, &[]).await {
                // Its worker may have been replaced.
                Err(cause) if is_hang_up(&cause) => {}
                sent => return sent,
            }
        }
        let send = async {
            let link = loop {
                match self.mailboxes.connect(mailbox) {
                    Err(it) if it.kind() == ErrorKind::NotFound => {
                        tokio::time::sleep(LOOK_AGAIN).await
                    }
                    link => break Rc::new(AsyncLink::new(link?)?),
                }
            };
            self.links.borrow_mut().insert(mailbox, link.clone());
            link.send(letter, payload, &[]).await
        };
        send.await.or_else(|cause| if is_hang_up(&cause) { Ok(()) } else { Err(cause) })
    }
}

/// Removes the folders that killed nodes have left. A living node keeps a lock on its own, from
/// before the first mailbox is in it.
pub fn sweep() {
    let all = own_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    for folder in all.filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX)) {
        let is_used = fs::read_dir(folder.path()).is_ok_and(|mut it| it.next().is_some());
        if is_used && File::open(folder.path()).is_ok_and(|it| it.try_lock().is_ok()) {
            fs::remove_dir_all(folder.path()).ok();
        }
    }
}

impl Office {
    /// Without an office, all work but spmd goes on, and that says why it cannot.
    pub fn open(link: Option<Link>) -> Option<Rc<Self>> {
        sweep();
        let folder = TempDir::with_prefix_in(PREFIX, own_folder().ok()?).ok()?;
        let mailboxes = Mailboxes::open(folder.path()).ok()?;
        let (postman, mut courier) =
            (Rc::new(Postman { mailboxes, links: RefCell::default() }), JoinSet::new());
        if let Some(link) = link {
            let outbox = AsyncLink::new(postman.mailboxes.bind(COURIER).ok()?.into()).ok()?;
            match link {
                Link::Tcp(manager) => {
                    courier.spawn_local(courier::serve(outbox, postman.clone(), manager))
                }
                Link::Mpi(world) => courier.spawn_local(world.serve(outbox, postman.clone())),
            };
        }
        Some(Rc::new(Self { folder, postman, _courier: courier }))
    }

    /// Gives a worker that is about to be forked the mailbox of this number.
    pub fn equip(&self, fork: &mut Fork, passed: &mut Vec<OwnedFd>, number: u32) {
        fork.office = as_bytes(self.folder.path());
        passed.extend(self.postman.mailboxes.bind(number).ok());
    }

    /// Delivers what another node's courier brings. Only heartbeats go back.
    pub async fn receive(&self, mut channel: Channel, silence: Duration) -> io::Result<()> {
        let (mut receiver, (_open, mut nothing)) =
            (Receiver::new(channel.incoming, silence), mpsc::channel(1));
        let deliver = async {
            while let Some(letter) = receiver.next().await? {
                self.postman.deliver(letter.worker, &letter.message, &letter.payload).await?;
            }
            Ok(())
        };
        tokio::select! {
            ended = deliver => ended,
            ended = tunnel::send_all(&mut channel.outgoing, &mut nothing, silence) => ended,
        }
    }
}
