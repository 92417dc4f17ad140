//! Carries a pool's traffic between a client and a node that it cannot reach.

use std::io;
use std::time::Duration;

use parhive_core::{Error, ErrorId};
use parhive_protocol::cluster::{Reply, TunnelTarget};
use parhive_protocol::membership::{ToMember, TunnelRequest};
use parhive_protocol::random_bytes;
use parhive_transport::{Channel, Incoming, Outgoing};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::manager::Shared;

const CALLBACK_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn open(manager: &Shared, mut client: Channel, to: TunnelTarget) -> io::Result<()> {
    let (number, (answer, answered)) = (u64::from_le_bytes(random_bytes()), oneshot::channel());
    manager.borrow_mut().relays.insert(number, answer);
    manager
        .borrow()
        .members
        .send(&to.node, ToMember::OpenTunnel(TunnelRequest { job: to.job, id: number }));
    let answered = timeout(CALLBACK_TIMEOUT, answered).await;
    manager.borrow_mut().relays.remove(&number);
    let Ok(Ok(mut node)) = answered else {
        let message = format!("the node {} does not answer the job manager. See its log.", to.node);
        return client
            .outgoing
            .send(&Reply::from(Error::new(ErrorId::NodeNotConnected, message)))
            .await;
    };
    client.outgoing.send(&Reply::default()).await?;
    // Both ends send heartbeats, so this much silence means that one has gone.
    let silence = manager.borrow().members.timeout;
    tokio::select! {
        ended = forward(&mut client.incoming, &mut node.outgoing, silence) => ended,
        ended = forward(&mut node.incoming, &mut client.outgoing, silence) => ended,
    }
}

pub async fn answer(manager: &Shared, mut node: Channel, number: u64) -> io::Result<()> {
    node.outgoing.send(&Reply::default()).await?;
    manager.borrow_mut().relays.remove(&number).map(|client| client.send(node).is_ok());
    Ok(())
}

async fn forward(from: &mut Incoming, to: &mut Outgoing, silence: Duration) -> io::Result<()> {
    loop {
        to.send_frame(&timeout(silence, from.receive_frame()).await??).await?;
    }
}
