//! Accepts connections from a pool's client or another node: directly, with the job's token, or
//! relayed by the job manager.

use std::io;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::{Context, Error, ErrorId, Result};
use parhive_protocol::cluster::{Greeting, ManagerRequest, Request};
use parhive_protocol::membership::TunnelRequest;
use parhive_protocol::{Access, NodeEndpoint};
use parhive_transport::{
    Acceptor, Certificate, Channel, Connection, Credential, UnauthenticatedConnections,
};
use tokio::net::TcpListener;
use tokio::task::spawn_local;

use super::pool_session;
use crate::tasks::Tasks;

/// By default the node listens on `own`, its end of the connection to the manager, which may be
/// loopback.
pub async fn open(
    tasks: &Rc<Tasks>,
    listen: Option<&str>,
    own: Option<IpAddr>,
) -> Result<NodeEndpoint> {
    let wanted = match (listen, own) {
        (Some("off"), _) | (_, None) => return Ok(NodeEndpoint::default()),
        (None, Some(own)) => (own.to_string(), 0),
        (Some(port), Some(own)) if let Ok(port) = port.trim_start_matches(':').parse() => {
            (own.to_string(), port)
        }
        (Some(address), _) => {
            let (host, port) = address.rsplit_once(':').unwrap_or((address, "0"));
            let advice = "Give a port, HOST:PORT or 'off'.";
            (
                host.trim_matches(['[', ']']).into(),
                port.parse().context(ErrorId::Usage, address, advice)?,
            )
        }
    };
    let bind = async {
        let (socket, certificate) = (TcpListener::bind(&wanted).await?, Certificate::generate()?);
        let mut address = socket.local_addr()?;
        own.filter(|_| address.ip().is_unspecified()).inspect(|&own| address.set_ip(own));
        spawn_local(accept(tasks.clone(), socket, certificate.acceptor()?));
        io::Result::Ok(NodeEndpoint {
            address: address.to_string(),
            fingerprint: certificate.fingerprint(),
        })
    };
    let what = format!("the node cannot listen at {}:{}", wanted.0, wanted.1);
    bind.await.context(ErrorId::NodeCannotListen, what, "Give another --listen, or 'off'.")
}

async fn accept(tasks: Rc<Tasks>, socket: TcpListener, acceptor: Acceptor) {
    let mut unauthenticated = UnauthenticatedConnections::default();
    loop {
        match socket.accept().await {
            Ok((socket, _)) => {
                spawn_local(admit(
                    tasks.clone(),
                    unauthenticated.handshake(acceptor.clone(), socket),
                ));
                // Lets an evicted connection close its socket.
                tokio::task::yield_now().await;
            }
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn admit(
    tasks: Rc<Tasks>,
    handshake: impl Future<Output = io::Result<(Channel, Credential)>>,
) -> io::Result<()> {
    let (mut channel, credential) = handshake.await?;
    let job = tasks.job(credential.job).filter(|job| job.admits(&credential.token));
    let job = job.ok_or_else(|| Error::new(ErrorId::NodeBadToken, "this node serves no such pool"));
    let (version, job) = match credential.common_version().and_then(|it| Ok((it, job?))) {
        Ok(admitted) => admitted,
        Err(why) => {
            return channel
                .outgoing
                .send(&Greeting { refusal: Some(why), ..Greeting::default() })
                .await;
        }
    };
    channel.outgoing.send(&Greeting { version: version.into(), ..Greeting::default() }).await?;
    pool_session::serve(&tasks, &job, channel).await
}

/// Serves a tunnel that the manager relays. If this fails, the client asks again.
pub async fn call_back(tasks: Rc<Tasks>, access: Access, call: TunnelRequest) -> Option<()> {
    let (job, mut connection) = (tasks.job(call.job)?, Connection::open(&access).await.ok()?);
    connection.ask(&ManagerRequest::new(Request::AcceptTunnel(call.id))).await.ok()?;
    pool_session::serve(&tasks, &job, connection.channel).await.ok()
}
