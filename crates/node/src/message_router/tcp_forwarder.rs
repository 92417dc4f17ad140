//! Carries this node's letters to the job's other nodes, over a connection to each that opens at
//! first need. If one breaks, each worker that has used it is told.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use parhive_core::{Error, ErrorId};
use parhive_protocol::Access;
use parhive_protocol::cluster::TunnelTo;
use parhive_protocol::spmd::{Address, Content, Letter, Route};
use parhive_transport::tunnel::{self, Opening, Outbound};
use parhive_transport::{AsyncLink, Packet, Payload, Transit};
use prost::Message;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::mailboxes::Postman;

const SILENCE: Duration = Duration::from_secs(20);

/// Each mailbox that has sent along a way, with its latest block.
type Senders = Rc<RefCell<BTreeMap<u32, u64>>>;

struct Way {
    /// Each worker bounds what it has under way.
    letters: mpsc::Sender<Outbound>,
    senders: Senders,
    /// When the other node last answered.
    heard: Rc<Cell<Instant>>,
}

impl Way {
    /// A block that follows one with a broken link must not wait for the way back to fail too.
    fn serves(&self, block: u64) -> bool {
        let is_in_use = || self.senders.borrow().values().any(|&it| it == block);
        !self.letters.is_closed() && (self.heard.get().elapsed() < SILENCE / 2 || is_in_use())
    }
}

pub async fn serve(outbox: AsyncLink, postman: Rc<Postman>, manager: Access) -> io::Result<()> {
    let (mut ways, mut carriers) = (BTreeMap::<String, Way>::new(), JoinSet::new());
    while let Some(packet) = outbox.receive().await? {
        let Packet { message: mut letter, payload, .. } = packet.decode::<Letter>()?;
        let Some(Route { to, sender }) = letter.route.take() else { continue };
        ways.extract_if(to.node.clone()..=to.node.clone(), |_, way| !way.serves(letter.block))
            .count();
        while carriers.try_join_next().is_some() {}
        let mailbox = to.mailbox;
        let way = ways.entry(to.node.clone()).or_insert_with(|| {
            let ((letters, unsent), senders) =
                (mpsc::channel(Semaphore::MAX_PERMITS), Senders::default());
            let (heard, node) = (Rc::new(Cell::new(Instant::now())), to.node.clone());
            let carrier = carry(manager.clone(), to, unsent, heard.clone());
            carriers.spawn_local(report_loss(carrier, node, senders.clone(), postman.clone()));
            Way { letters, senders, heard }
        });
        way.senders.borrow_mut().insert(sender, letter.block);
        let (message, payload) = (letter.encode_to_vec(), Transit::new(payload).lasting().into());
        way.letters.try_send(Outbound { worker: mailbox, message, payload, digest: None }).ok();
    }
    Ok(())
}

async fn report_loss(
    carrier: impl Future<Output = io::Result<()>>,
    node: String,
    senders: Senders,
    postman: Rc<Postman>,
) {
    let Err(cause) = carrier.await else { return };
    let message = format!(
        "messages to the node {node} may have been lost: {}. Check the network with 'parhive doctor', and run the code again.",
        cause.to_string().trim_end_matches('.')
    );
    let content = Content::Verdict(Error::new(ErrorId::SpmdLinkLost, message)).sealed();
    for (mailbox, block) in senders.take() {
        let letter = Letter { block, content: content.clone(), ..Letter::default() };
        postman.deliver(mailbox, &letter.encode_to_vec(), &Payload::default()).await.ok();
    }
}

async fn carry(
    manager: Access,
    to: Address,
    mut unsent: mpsc::Receiver<Outbound>,
    heard: Rc<Cell<Instant>>,
) -> io::Result<()> {
    let (node, token) = (TunnelTo { job: manager.job, node: to.node }, manager.tokens.concat());
    let mut channel =
        tunnel::reach(&manager, node, to.door, token).await.map_err(io::Error::other)?;
    let silence_milliseconds = SILENCE.as_millis() as u64;
    channel.outgoing.send(&Opening { silence_milliseconds, carries_letters: true }).await?;
    let heartbeats = async {
        while let Ok(heartbeat) = timeout(SILENCE, channel.incoming.piece()).await {
            heartbeat.map(|_| heard.set(Instant::now()))?;
        }
        Err(io::Error::other("it has fallen silent"))
    };
    tokio::select! {
        ended = tunnel::send_all(&mut channel.outgoing, &mut unsent, SILENCE) => ended,
        ended = heartbeats => ended,
    }
}
