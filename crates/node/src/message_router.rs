//! The mailboxes of one job's or pool's workers on this node, and the courier that carries their
//! letters to other nodes and back. Lives in a `LocalSet`.

mod mailboxes;
pub mod mpi;
mod tcp_forwarder;

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use mailboxes::Postman;
use parhive_protocol::Access;
use parhive_protocol::spmd::{Content, Letter};
use parhive_transport::tunnel::{self, Inbound, Receiver, Refused};
use parhive_transport::{AsyncLink, COURIER, Channel, Payload};
use prost::Message;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// What carries letters to other nodes.
pub enum Link {
    /// With the job's own token.
    Tcp(Access),
    Mpi(Rc<mpi::World>),
}

pub struct Office {
    postman: Rc<Postman>,
    _courier: JoinSet<io::Result<()>>,
}

/// Ends the block of the worker that would wait for this letter.
fn verdict_on(Refused { worker, message, cause }: Refused) -> io::Result<Inbound> {
    let content = Content::Verdict(Payload::no_room(cause)).sealed();
    let message = Letter { content, ..Letter::decode(&message[..])? }.encode_to_vec();
    Ok(Inbound { worker, message, payload: Payload::default() })
}

impl Office {
    /// Without an office, all work but spmd goes on, and that says why it cannot.
    pub fn open(link: Option<Link>) -> Option<Rc<Self>> {
        let (postman, mut courier) = (Rc::<Postman>::default(), JoinSet::new());
        if let Some(link) = link {
            let outbox = AsyncLink::new(postman.add(COURIER).ok()?.into()).ok()?;
            match link {
                Link::Tcp(manager) => {
                    courier.spawn_local(tcp_forwarder::serve(outbox, postman.clone(), manager))
                }
                Link::Mpi(world) => courier.spawn_local(world.serve(outbox, postman.clone())),
            };
        }
        Some(Rc::new(Self { postman, _courier: courier }))
    }

    /// Gives a worker that is about to be forked the mailbox of this number.
    pub fn equip(&self, passed: &mut Vec<OwnedFd>, number: u32) {
        passed.extend(self.postman.add(number).ok());
    }

    /// Delivers what another node's courier brings. Only heartbeats go back.
    pub async fn receive(&self, mut channel: Channel, silence: Duration) -> io::Result<()> {
        let (mut receiver, (_open, mut nothing)) =
            (Receiver::new(channel.incoming, silence), mpsc::channel(1));
        let deliver = async {
            while let Some(letter) = receiver.next_or_refused().await? {
                let letter = letter.or_else(verdict_on)?;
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
