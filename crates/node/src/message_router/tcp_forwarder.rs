//! Forwards this node's spmd messages to the job's other nodes, over one connection to each, opened
//! on first use. If a connection breaks, each worker that has used it gets an error.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use parhive_core::{Error, ErrorId};
use parhive_protocol::Access;
use parhive_protocol::cluster::TunnelTarget;
use parhive_protocol::spmd::{Content, MailboxAddress, MessageRoute, SpmdMessage};
use parhive_transport::tunnel::{self, Opening, Outbound};
use parhive_transport::{AsyncLink, ForwardedPayload, Packet, Payload};
use prost::Message;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::mailboxes::Mailboxes;

const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);

/// Each mailbox that has sent over a connection, with its latest block.
type Senders = Rc<RefCell<BTreeMap<u32, u64>>>;

struct NodeConnection {
    /// In effect unbounded: each worker limits its own messages in flight.
    messages: mpsc::Sender<Outbound>,
    senders: Senders,
    /// When the other node last answered.
    last_heartbeat: Rc<Cell<Instant>>,
}

impl NodeConnection {
    /// A new block does not reuse a connection that has gone quiet. After a broken link, it would
    /// otherwise have to wait for this direction to time out too.
    fn is_usable_for(&self, block: u64) -> bool {
        let is_in_use = || self.senders.borrow().values().any(|&it| it == block);
        !self.messages.is_closed()
            && (self.last_heartbeat.get().elapsed() < SILENCE_TIMEOUT / 2 || is_in_use())
    }
}

pub async fn serve(outbox: AsyncLink, mailboxes: Rc<Mailboxes>, manager: Access) -> io::Result<()> {
    let (mut connections, mut forwarders) =
        (BTreeMap::<String, NodeConnection>::new(), JoinSet::new());
    while let Some(packet) = outbox.receive().await? {
        let Packet { message: mut spmd_message, payload, .. } = packet.decode::<SpmdMessage>()?;
        let Some(MessageRoute { to, sender }) = spmd_message.route.take() else { continue };
        connections
            .extract_if(to.node.clone()..=to.node.clone(), |_, connection| {
                !connection.is_usable_for(spmd_message.block)
            })
            .count();
        while forwarders.try_join_next().is_some() {}
        let mailbox = to.mailbox;
        let connection = connections.entry(to.node.clone()).or_insert_with(|| {
            let ((messages, unsent), senders) =
                (mpsc::channel(Semaphore::MAX_PERMITS), Senders::default());
            let (last_heartbeat, node) = (Rc::new(Cell::new(Instant::now())), to.node.clone());
            let forwarder = forward(manager.clone(), to, unsent, last_heartbeat.clone());
            forwarders.spawn_local(report_loss(
                forwarder,
                node,
                senders.clone(),
                mailboxes.clone(),
            ));
            NodeConnection { messages, senders, last_heartbeat }
        });
        connection.senders.borrow_mut().insert(sender, spmd_message.block);
        let (message, payload) =
            (spmd_message.encode_to_vec(), ForwardedPayload::new(payload).lasting().into());
        connection
            .messages
            .try_send(Outbound { worker: mailbox, message, payload, digest: None })
            .ok();
    }
    Ok(())
}

async fn report_loss(
    forwarder: impl Future<Output = io::Result<()>>,
    node: String,
    senders: Senders,
    mailboxes: Rc<Mailboxes>,
) {
    let Err(cause) = forwarder.await else { return };
    let message = format!(
        "messages to the node {node} may have been lost: {}. Check the network with 'parhive doctor', and run the code again.",
        cause.to_string().trim_end_matches('.')
    );
    let content = Content::Abort(Error::new(ErrorId::SpmdLinkLost, message)).sealed();
    for (mailbox, block) in senders.take() {
        let spmd_message =
            SpmdMessage { block, content: content.clone(), ..SpmdMessage::default() };
        mailboxes.deliver(mailbox, &spmd_message.encode_to_vec(), &Payload::default()).await.ok();
    }
}

async fn forward(
    manager: Access,
    to: MailboxAddress,
    mut unsent: mpsc::Receiver<Outbound>,
    last_heartbeat: Rc<Cell<Instant>>,
) -> io::Result<()> {
    let (node, token) = (TunnelTarget { job: manager.job, node: to.node }, manager.tokens.concat());
    let mut channel = tunnel::connect_to_node(&manager, node, to.endpoint, token)
        .await
        .map_err(io::Error::other)?;
    let silence_milliseconds = SILENCE_TIMEOUT.as_millis() as u64;
    channel.outgoing.send(&Opening { silence_milliseconds, carries_spmd_messages: true }).await?;
    let heartbeats = async {
        while let Ok(heartbeat) = timeout(SILENCE_TIMEOUT, channel.incoming.receive_frame()).await {
            heartbeat.map(|_| last_heartbeat.set(Instant::now()))?;
        }
        Err(io::Error::other("it has fallen silent"))
    };
    tokio::select! {
        ended = tunnel::send_all(&mut channel.outgoing, &mut unsent, SILENCE_TIMEOUT) => ended,
        ended = heartbeats => ended,
    }
}
