//! Routes the spmd messages of one job or pool: it holds the mailboxes of the workers on this node,
//! and forwards messages to and from other nodes. Lives in a `LocalSet`.

mod mailboxes;
pub mod mpi;
mod tcp_forwarder;

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use mailboxes::Mailboxes;
use parhive_protocol::Access;
use parhive_protocol::spmd::{Content, SpmdMessage};
use parhive_transport::tunnel::{self, Inbound, Receiver, Refused};
use parhive_transport::{AsyncLink, Channel, FORWARDER_MAILBOX, Payload};
use prost::Message;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// What carries messages to other nodes.
pub enum InterNodeTransport {
    /// With the job's own token.
    Tcp(Access),
    Mpi(Rc<mpi::MpiWorld>),
}

pub struct MessageRouter {
    mailboxes: Rc<Mailboxes>,
    _forwarder: JoinSet<io::Result<()>>,
}

/// Turns a message whose payload did not fit into an error, which ends its recipient's block.
fn refusal_message(Refused { worker, message, cause }: Refused) -> io::Result<Inbound> {
    let content = Content::Abort(Payload::transfer_error(cause)).sealed();
    let message = SpmdMessage { content, ..SpmdMessage::decode(&message[..])? }.encode_to_vec();
    Ok(Inbound { worker, message, payload: Payload::default() })
}

impl MessageRouter {
    /// Returns `None` on failure. All work but spmd still runs then, and spmd reports why it
    /// cannot.
    pub fn open(link: Option<InterNodeTransport>) -> Option<Rc<Self>> {
        let (mailboxes, mut forwarder) = (Rc::<Mailboxes>::default(), JoinSet::new());
        if let Some(link) = link {
            let outbox = AsyncLink::new(mailboxes.add(FORWARDER_MAILBOX).ok()?.into()).ok()?;
            match link {
                InterNodeTransport::Tcp(manager) => {
                    forwarder.spawn_local(tcp_forwarder::serve(outbox, mailboxes.clone(), manager))
                }
                InterNodeTransport::Mpi(world) => {
                    forwarder.spawn_local(world.serve(outbox, mailboxes.clone()))
                }
            };
        }
        Some(Rc::new(Self { mailboxes, _forwarder: forwarder }))
    }

    /// Gives a worker that is about to be forked the mailbox of this number.
    pub fn add_mailbox(&self, passed: &mut Vec<OwnedFd>, number: u32) {
        passed.extend(self.mailboxes.add(number).ok());
    }

    /// Delivers the messages from another node's forwarder. Only heartbeats are sent back.
    pub async fn receive(&self, mut channel: Channel, silence: Duration) -> io::Result<()> {
        let (mut receiver, (_open, mut nothing)) =
            (Receiver::new(channel.incoming, silence), mpsc::channel(1));
        let deliver = async {
            while let Some(inbound) = receiver.next_or_refused().await? {
                let inbound = inbound.or_else(refusal_message)?;
                self.mailboxes.deliver(inbound.worker, &inbound.message, &inbound.payload).await?;
            }
            Ok(())
        };
        tokio::select! {
            ended = deliver => ended,
            ended = tunnel::send_all(&mut channel.outgoing, &mut nothing, silence) => ended,
        }
    }
}
