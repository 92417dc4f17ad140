//! The calling side of a connection to a job manager, for clients and nodes alike.

use std::io;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parhive_core::model::{Blob, JobId};
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::cluster::{Greeting, JobBlob, ManagerRequest, Reply, Request};
use parhive_protocol::{Access, NodeEndpoint, Token};
use prost::Message;
use tokio::time::timeout;

use crate::framing::MAX_FRAME_BYTES;
use crate::{BLOB_PIECE_BYTES, Channel, Credential, Payload, PayloadWriter, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A manager that takes longer over one step is taken to be gone.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// Sets the extra time for a large request or blob, which the manager syncs before it answers.
const SLOWEST_DISK_BYTES_PER_SECOND: u64 = 5 << 20;

/// `the job manager Lab at head:27350`
pub fn describe(access: &Access) -> String {
    let address = access.addresses.first().map_or("no address", String::as_str);
    format!("the job manager {} at {address}", access.name)
}

/// Whether the error is one after which the manager may well answer later.
pub fn is_transient(error: &Error) -> bool {
    error.is(ErrorId::ManagerUnreachable) || error.is(ErrorId::ManagerTooManyConnections)
}

/// It must not be used again after `ErrorId::ManagerUnreachable`, or after a call was cancelled.
pub struct Connection {
    pub channel: Channel,
    pub greeting: Greeting,
    peer: String,
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::other(format!("no answer in {}", units::duration(limit)));
    timeout(limit, step).await.map_err(late)?
}

impl Connection {
    pub async fn open(access: &Access) -> Result<Self> {
        Self::open_with(access, |causes| manager_unreachable(access, causes)).await
    }

    /// If no address answers, `unreachable` builds the error from why each one failed.
    pub async fn open_with(access: &Access, unreachable: impl Fn(&str) -> Error) -> Result<Self> {
        let mut refusal = Error::new(
            ErrorId::ManagerNoCredentials,
            format!(
                "this user has no credentials for {}. Ask its admin for a ticket from 'parhive \
                 invite', and run: parhive join -",
                describe(access)
            ),
        );
        for token in access.tokens.iter().filter_map(|token| Token::try_from(&token[..]).ok()) {
            let (channel, greeting) =
                greet_any(access, &token).await.map_err(|causes| unreachable(&causes))?;
            match greeting.refusal {
                Some(error) => refusal = error,
                None => return Ok(Self { channel, greeting, peer: describe(access) }),
            }
        }
        Err(refusal)
    }

    fn lost(&self, cause: io::Error) -> Error {
        let advice = "Check it with: parhive manager status";
        Error::new(
            ErrorId::ManagerUnreachable,
            format!("{} was lost: {cause}. {advice}", self.peer),
        )
    }

    /// False once the manager has closed it.
    pub fn seems_open(&mut self) -> bool {
        self.channel.incoming.receive_frame().now_or_never().is_none()
    }

    pub async fn ask(&mut self, ask: &ManagerRequest) -> Result<Reply> {
        if ask.encoded_len() > MAX_FRAME_BYTES {
            fail!(
                ErrorId::ManagerRequestTooLarge,
                "a request of {} is over the limit of {}. Shorten its names, lists or command.",
                units::size(ask.encoded_len() as u64),
                units::size(MAX_FRAME_BYTES as u64)
            );
        }
        let limit = STEP_TIMEOUT + disk_time(ask.encoded_len() as u64);
        within(limit, self.channel.outgoing.send(ask)).await.map_err(|cause| self.lost(cause))?;
        self.reply(limit).await
    }

    async fn reply(&mut self, limit: Duration) -> Result<Reply> {
        let reply: io::Result<Reply> = within(limit, self.channel.incoming.receive()).await;
        let mut reply = reply.map_err(|cause| self.lost(cause))?;
        reply.error.take().map_or(Ok(reply), Err)
    }

    /// Returns once `bytes`, which `blob` names, are on the manager's disk.
    pub async fn put(&mut self, job: JobId, blob: &Blob, bytes: &[u8]) -> Result<()> {
        let request = Request::PutBlob(JobBlob { job, blob: blob.clone() });
        if self.ask(&ManagerRequest::new(request)).await?.wants_body {
            for piece in bytes.chunks(BLOB_PIECE_BYTES) {
                let sent = within(STEP_TIMEOUT, self.channel.outgoing.send_frame(piece)).await;
                sent.map_err(|cause| self.lost(cause))?;
            }
            self.reply(STEP_TIMEOUT + disk_time(blob.size)).await?;
        }
        Ok(())
    }

    pub async fn get(&mut self, job: JobId, blob: &Blob) -> Result<Payload> {
        self.ask(&ManagerRequest::new(Request::GetBlob(JobBlob { job, blob: blob.clone() })))
            .await?;
        let (mut writer, mut hasher) = (PayloadWriter::default(), blake3::Hasher::new());
        let mut written = Ok(());
        while hasher.count() < blob.size {
            let piece = within(STEP_TIMEOUT, self.channel.incoming.receive_frame()).await;
            let piece = piece.map_err(|cause| self.lost(cause))?;
            hasher.update(&piece);
            written = written.and_then(|()| writer.write(&piece));
        }
        if hasher.finalize() != blob.digest[..] {
            return Err(blob.damaged(job, &self.peer));
        }
        written.and_then(|()| writer.finish()).map_err(Payload::transfer_error)
    }
}

fn disk_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes / SLOWEST_DISK_BYTES_PER_SECOND)
}

/// Tries all addresses at once. The pinned certificate makes a wrong one harmless.
async fn greet_any(
    access: &Access,
    token: &Token,
) -> std::result::Result<(Channel, Greeting), String> {
    let greet = async |address: &str| {
        let mut stream = tls::connect(address, &access.fingerprint).await?;
        Credential::write(&mut stream, token, access.job).await?;
        let mut channel = Channel::new(stream);
        let greeting = channel.incoming.receive().await?;
        Ok((channel, greeting))
    };
    let attempt = async |address: &String| {
        within(CONNECT_TIMEOUT, greet(address)).await.map_err(|why| format!("{address}: {why}"))
    };
    let mut attempts: FuturesUnordered<_> = access.addresses.iter().map(attempt).collect();
    let mut causes = Vec::new();
    while let Some(outcome) = attempts.next().await {
        match outcome {
            Ok(greeted) => return Ok(greeted),
            Err(cause) => causes.push(cause),
        }
    }
    Err(causes.join("; "))
}

fn manager_unreachable(access: &Access, causes: &str) -> Error {
    let message = format!(
        "the job manager {} cannot be reached ({causes}). Check that it runs, with 'parhive manager \
         status' on its machine, and that no firewall blocks its port. If it has moved or was set \
         up anew, get a new ticket and run: parhive join -",
        access.name
    );
    Error::new(ErrorId::ManagerUnreachable, message)
}

/// Checks that this very node answers at that address, if only to refuse an invalid token.
pub async fn probe(endpoint: &NodeEndpoint, node: &str) -> std::result::Result<(), String> {
    const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
    let (addresses, fingerprint) = (vec![endpoint.address.clone()], endpoint.fingerprint.clone());
    let tokens = vec![Token::default().to_vec()];
    let access = Access { name: node.into(), addresses, fingerprint, tokens, job: 0 };
    match timeout(PROBE_TIMEOUT, Connection::open(&access)).await {
        Ok(Err(refusal)) if refusal.is(ErrorId::NodeBadToken) => Ok(()),
        Ok(_) => Err(format!("{node} cannot be reached at {}", endpoint.address)),
        Err(_) => Err(format!("{node} does not answer at {}", endpoint.address)),
    }
}
