//! One caller, from its handshake to its last request.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::cluster::{Ask, Greeting, Reply, Request, Wait};
use parhive_transport::{Channel, Credential, HANDSHAKE_TIME, LARGEST_FRAME, most_connections};
use prost::Message;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::administration::unknown_request;
use crate::caller::Caller;
use crate::commits::Receipt;
use crate::jobs::is_new_work;
use crate::journal::is_disk_failure;
use crate::manager::{Manager, Shared};
use crate::{inspection, node_link, relay, transfer};

// RENAME: MAX_WAIT
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// An idle connection is closed, so that a vanished client frees its socket. Clients reconnect when
/// they need to.
// RENAME: IDLE_TIMEOUT
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

pub async fn serve(
    manager: Shared,
    handshake: impl Future<Output = io::Result<(Channel, Credential)>>,
    peer: SocketAddr,
) -> io::Result<()> {
    let (mut channel, credential) = handshake.await?;
    let admitted = credential.common_version().and_then(|version| {
        let manager = manager.borrow();
        Ok((version, manager.authenticate(&credential)?, take_seat(&manager)?))
    });
    let (version, caller, _seat) = match admitted {
        Ok(admitted) => admitted,
        Err(refusal) => {
            tracing::warn!("refused {} ({})", peer.ip(), refusal.id);
            let greeting = Greeting { refusal: Some(refusal), ..Greeting::default() };
            return timeout(HANDSHAKE_TIME, channel.outgoing.send(&greeting)).await?;
        }
    };
    let (version, role, user) = (version.into(), caller.role.into(), caller.name.clone());
    channel.outgoing.send(&Greeting { refusal: None, version, role, user }).await?;

    loop {
        let Ask { nonce, request } = timeout(LONGEST_IDLE, channel.incoming.receive()).await??;
        let admission = match &request.body {
            Some(request) => admit(&mut manager.borrow_mut(), &caller, request),
            None => Err(unknown_request()),
        };
        match (admission, request.body) {
            (Err(refusal), _) => channel.outgoing.send(&Reply::from(refusal)).await?,
            (_, Some(Request::Put(it))) => transfer::receive(&manager, &mut channel, it).await?,
            (_, Some(Request::Get(it))) => transfer::send(&manager, &mut channel, it).await?,
            (_, Some(Request::Examine(with_probes))) => {
                let findings = inspection::examine_all(&manager, &caller, with_probes).await;
                channel.outgoing.send(&Reply { findings, ..Reply::default() }).await?;
            }
            (_, Some(Request::Join(hello))) => {
                return node_link::serve(&manager, channel, &caller, hello, peer).await;
            }
            (_, Some(Request::Tunnel(to))) => return relay::open(&manager, channel, to).await,
            (_, Some(Request::Answer(it))) => return relay::answer(&manager, channel, it).await,
            (_, Some(request)) => {
                if let Request::Wait(wait) | Request::Hold(wait) = &request {
                    let limit = Duration::from_millis(wait.milliseconds.into()).min(LONGEST_WAIT);
                    timeout(limit, until_reached(&manager, wait)).await.ok();
                }
                let reply = within_limit(answer(&manager, &caller, nonce, request).await?);
                timeout(LONGEST_IDLE, channel.outgoing.send(&reply)).await??;
            }
            (_, None) => {}
        }
    }
}

// RENAME: take_connection_permit
fn take_seat(manager: &Manager) -> Result<Rc<()>> {
    let most = most_connections();
    if Rc::strong_count(&manager.seats) > most {
        fail!(
            ErrorId::ManagerTooManyConnections,
            "the job manager has {most} connections, which is its limit. Try again later, or have \
             its admin raise its 'ulimit -n'."
        );
    }
    Ok(manager.seats.clone())
}

fn within_limit(reply: Reply) -> Reply {
    if reply.encoded_len() <= LARGEST_FRAME {
        return reply;
    }
    let message = format!(
        "the answer would be over the limit of {}. Ask for one job, or delete old ones.",
        units::size(LARGEST_FRAME as u64)
    );
    Error::new(ErrorId::ManagerReplyTooLarge, message).into()
}

/// The checks that must come before a wait, a transfer or a write.
// RENAME: check_early
fn admit(manager: &mut Manager, caller: &Caller, request: &Request) -> Result<()> {
    use Request::*;
    match request {
        Put(_) | Get(_) | Join(_) | Wait(_) | Hold(_) | Tunnel(_) | Answer(_) | Examine(_) => {
            manager.authorize(caller, request)
        }
        _ if is_new_work(request) => manager.require_room(),
        _ => Ok(()),
    }
}

/// A transaction that finds the disk full fails with all that is in it. That frees the reserve, so
/// what is not new work gets a second try.
async fn answer(
    manager: &Shared,
    caller: &Caller,
    nonce: i64,
    request: Request,
) -> io::Result<Reply> {
    let again = (!is_new_work(&request)).then(|| request.clone());
    let reply = try_answer(manager, caller, nonce, request).await.map_err(io::Error::other)?;
    match again.filter(|_| reply.error.as_ref().is_some_and(is_disk_failure)) {
        Some(it) => try_answer(manager, caller, nonce, it).await.map_err(io::Error::other),
        None => Ok(reply),
    }
}

/// Even a read waits for the disk, so that nobody sees what a power cut could take back.
fn try_answer(
    manager: &Shared,
    caller: &Caller,
    nonce: i64,
    request: Request,
) -> oneshot::Receiver<Reply> {
    let (sender, receiver) = oneshot::channel();
    let mut manager = manager.borrow_mut();
    let reply = manager.change(|manager| manager.answer(caller, nonce, request));
    manager.when_durable(Receipt::Reply(sender, reply.unwrap_or_else(Reply::from).into()));
    receiver
}

async fn until_reached(manager: &Shared, wait: &Wait) {
    let signals = manager.borrow().signals.clone();
    let signal =
        if wait.target.task.is_some() { &signals.task_advanced } else { &signals.job_advanced };
    while manager.borrow().state(wait.target).is_ok_and(|state| state < wait.state()) {
        signal.notified().await;
    }
}
