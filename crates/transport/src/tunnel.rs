//! Carries a job's packets to and from one node, over a channel: those of its pool's gateway, or
//! the spmd messages of another node. An [`Opening`] comes first.
//!
//! A large value that is sent again crosses as its digest. The sender decides what the receiver
//! caches, so it always knows what is there.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parhive_core::ErrorId;
use parhive_protocol::cluster::{ManagerRequest, Request, TunnelTarget};
use parhive_protocol::membership::HEARTBEATS_PER_TIMEOUT;
use parhive_protocol::{Access, NodeEndpoint};
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::payload::INLINE_LIMIT;
pub use crate::proto::Opening;
use crate::proto::PacketHeader;
use crate::{
    Backoff, CacheLimits, Channel, Connection, ForwardedPayload, Incoming, Outgoing, Payload,
    PayloadWriter, ValueCache,
};

/// The receiver keeps the latest value, and earlier ones within these bounds.
const RECEIVER_CACHE: CacheLimits =
    CacheLimits { values: 16, bytes: 1 << 30, unused_for: Duration::from_secs(60) };

/// In place of a worker, it means that the packet is for or from the node itself.
pub const NODE: u32 = 0;

/// A firewall may drop a direct connection silently, so the attempt gets only this long.
const DIRECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Connects to a node: directly if it can, and otherwise by way of the `manager`.
pub async fn connect_to_node(
    manager: &Access,
    to: TunnelTarget,
    endpoint: NodeEndpoint,
    token: Vec<u8>,
) -> parhive_core::Result<Channel> {
    if endpoint.may_be_reachable(manager) {
        let (name, addresses, tokens) = (to.node.clone(), vec![endpoint.address], vec![token]);
        let access =
            Access { name, addresses, fingerprint: endpoint.fingerprint, tokens, job: to.job };
        let connect = async {
            let mut backoff = Backoff::up_to(DIRECT_TIMEOUT / 100);
            loop {
                match Connection::open(&access).await {
                    // The manager has not notified the node of the job yet.
                    Err(it) if it.is(ErrorId::NodeBadToken) => backoff.wait().await,
                    opened => return opened,
                }
            }
        };
        if let Ok(Ok(direct)) = timeout(DIRECT_TIMEOUT, connect).await {
            return Ok(direct.channel);
        }
    }
    let mut relayed = Connection::open(manager).await?;
    relayed.ask(&ManagerRequest::new(Request::Tunnel(to))).await?;
    Ok(relayed.channel)
}

pub struct Outbound {
    /// A process id on the node, or [`NODE`]. For an spmd message, the number of its mailbox.
    pub worker: u32,
    pub message: Vec<u8>,
    pub payload: Arc<ForwardedPayload>,
    /// Set if the payload may be sent again.
    pub digest: Option<blake3::Hash>,
}

impl Outbound {
    pub fn new(worker: u32, message: Vec<u8>, payload: Payload) -> Self {
        Self { worker, message, payload: ForwardedPayload::new(payload).into(), digest: None }
    }

    /// A packet for or from the node itself, with no payload.
    pub fn plain(message: &impl Message) -> Self {
        Self {
            worker: NODE,
            message: message.encode_to_vec(),
            payload: Arc::default(),
            digest: None,
        }
    }
}

pub struct Inbound {
    pub worker: u32,
    pub message: Vec<u8>,
    pub payload: Payload,
}

/// Sends `packets`, with heartbeats while there are none. Once they end, it notifies the receiver
/// and returns.
pub async fn send_all(
    outgoing: &mut Outgoing,
    packets: &mut mpsc::Receiver<Outbound>,
    silence: Duration,
) -> io::Result<()> {
    let mut known = ValueCache::new(RECEIVER_CACHE);
    loop {
        let (mut parcel, mut body) = (PacketHeader::default(), None);
        match timeout(silence / HEARTBEATS_PER_TIMEOUT, packets.recv()).await {
            Ok(Some(Outbound { worker, message, payload, digest })) => {
                (parcel.worker, parcel.message) = (worker, message);
                parcel.digest = digest.map(|it| it.as_bytes().into()).unwrap_or_default();
                match &*payload {
                    _ if digest
                        .is_some_and(|it| known.insert(it.as_bytes(), payload.size(), ())) => {}
                    ForwardedPayload::Viewed(view)
                        if view.len() <= INLINE_LIMIT && digest.is_none() =>
                    {
                        parcel.inline = view.to_vec();
                    }
                    _ => (parcel.size, body) = (payload.size(), Some(payload)),
                }
            }
            Ok(None) => return outgoing.send(&PacketHeader { is_last: true, ..parcel }).await,
            Err(_) => {}
        }
        parcel.forget = known.evict();
        outgoing.send(&parcel).await?;
        for piece in body.iter().flat_map(|body| body.pieces()) {
            outgoing.send_frame(&piece?).await?;
        }
    }
}

/// A packet whose payload this process cannot hold.
pub struct Refused {
    pub worker: u32,
    pub message: Vec<u8>,
    pub cause: io::Error,
}

pub struct Receiver {
    incoming: Incoming,
    silence: Duration,
    kept: BTreeMap<Vec<u8>, Payload>,
}

impl Receiver {
    pub fn new(incoming: Incoming, silence: Duration) -> Self {
        Self { incoming, silence, kept: BTreeMap::new() }
    }

    async fn piece(&mut self) -> io::Result<bytes::BytesMut> {
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it has fallen silent");
        timeout(self.silence, self.incoming.receive_frame()).await.map_err(silent)?
    }

    /// `None` once the sender has closed the tunnel properly.
    pub async fn next(&mut self) -> io::Result<Option<Inbound>> {
        self.next_or_refused().await?.map(|it| it.map_err(|refused| refused.cause)).transpose()
    }

    /// As [`Self::next`], but the tunnel goes on after a payload for which there is no room.
    pub async fn next_or_refused(&mut self) -> io::Result<Option<Result<Inbound, Refused>>> {
        loop {
            let PacketHeader { worker, message, inline, size, digest, forget, is_last } =
                PacketHeader::decode(self.piece().await?)?;
            self.kept.retain(|digest, _| !forget.contains(digest));
            if is_last {
                return Ok(None);
            } else if message.is_empty() {
                continue;
            }
            let payload = match self.kept.get(&digest) {
                Some(kept) if size == 0 => kept.try_clone()?,
                _ if size == 0 => Payload::from_bytes(&inline)?,
                _ => match self.body(size).await? {
                    Ok(payload) => payload,
                    Err(cause) => return Ok(Some(Err(Refused { worker, message, cause }))),
                },
            };
            if !digest.is_empty() && size > 0 {
                self.kept.insert(digest, payload.try_clone()?);
            }
            return Ok(Some(Ok(Inbound { worker, message, payload })));
        }
    }

    /// Reads a payload's pieces. The inner error is a lack of room, after which the tunnel can go
    /// on.
    async fn body(&mut self, size: u64) -> io::Result<io::Result<Payload>> {
        let (mut writer, mut received, mut written) = (PayloadWriter::default(), 0, Ok(()));
        while received < size {
            let piece = self.piece().await?;
            received += piece.len() as u64;
            written = written.and_then(|()| writer.write(&piece));
        }
        Ok(written.and_then(|()| writer.finish()))
    }
}
