//! The node's end of a tunnel to a pool's client. Its workers last as long as the tunnel.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parhive_core::{Error, ErrorId};
use parhive_protocol::node::{FromNode, ToNode, ToNodeEnvelope};
use parhive_shipping::PoolFiles;
use parhive_transport::tunnel::{self, Inbound, NODE, Opening, Outbound, Receiver};
use parhive_transport::{AsyncLink, Channel, HANDSHAKE_TIME, Payload, PayloadView, Transit};
use prost::Message;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking, spawn_local};
use tokio::time::timeout;

use crate::pool_supervisor::{Notice, Visit};
use crate::tasks::{Job, Tasks};

/// Workers that report faster than the network carries are made to wait.
const MOST_UNSENT: usize = 16;

/// The socket of one worker.
struct Line {
    link: Rc<AsyncLink>,
    /// A busy worker reads nothing, and must not hold up the others.
    orders: mpsc::UnboundedSender<Inbound>,
    reports: Option<JoinHandle<io::Result<()>>>,
}

impl Drop for Line {
    fn drop(&mut self) {
        self.link.hang_up();
    }
}

type Lines = RefCell<BTreeMap<u32, Line>>;

impl Line {
    fn new(worker: u32, link: AsyncLink, to_client: mpsc::Sender<Outbound>) -> Self {
        let (link, (orders, mut unsent)) = (Rc::new(link), mpsc::unbounded_channel::<Inbound>());
        let (reader, writer) = (link.clone(), link.clone());
        spawn_local(async move {
            while let Some(order) = unsent.recv().await {
                writer.send(&order.message, &order.payload, &[]).await?;
            }
            io::Result::Ok(())
        });
        let reports = spawn_local(async move {
            let forward = async {
                while let Some(packet) = reader.receive().await? {
                    let report = Outbound::new(worker, packet.message, packet.payload);
                    to_client.send(report).await.map_err(io::Error::other)?;
                }
                Ok(())
            };
            // A worker that cannot be heard must end, so that the client learns of it.
            forward.await.inspect_err(|_| reader.hang_up())
        });
        Self { link, orders, reports: Some(reports) }
    }
}

pub async fn serve(tasks: &Tasks, job: &Job, mut channel: Channel) -> io::Result<()> {
    let opening: Opening = timeout(HANDSHAKE_TIME, channel.incoming.receive()).await??;
    let silence = Duration::from_millis(opening.silence_milliseconds);
    if opening.carries_letters {
        return job.office().ok_or(io::ErrorKind::NotFound)?.receive(channel, silence).await;
    }
    let visit = Rc::new(Visit {
        crew: Default::default(),
        copies: tasks.resources.scratch_folder(job.id)?,
    });
    job.visit.send_replace(Some(visit.clone())).inspect(|earlier| earlier.crew.dismiss());

    let (lines, (to_client, mut unsent)) = (Lines::default(), mpsc::channel(MOST_UNSENT));
    let mut receiver = Receiver::new(channel.incoming, silence);
    let ended = tokio::select! {
        ended = obey(&visit, &lines, &mut receiver) => ended,
        failed = tell(&visit, &lines, &to_client) => failed.map(drop),
        ended = tunnel::send_all(&mut channel.outgoing, &mut unsent, silence) => ended,
        () = visit.crew.dismissal() => Ok(()),
    };
    visit.crew.dismiss();
    drop(lines);
    // The client takes the end of the connection to mean that its workers have ended.
    visit.crew.all_gone().await;
    ended.inspect_err(|cause| tracing::warn!("the client of pool {} is lost: {cause}", job.id))
}

async fn obey(visit: &Visit, lines: &Lines, receiver: &mut Receiver) -> io::Result<()> {
    let mut files = PoolFiles::default();
    while let Some(packet) = receiver.next_or_refused().await? {
        let packet = match packet {
            Ok(packet) => packet,
            // A new tunnel would only be sent the same again.
            Err(refused) => {
                visit.crew.tell(FromNode::Failed(Payload::no_room(refused.cause)));
                continue;
            }
        };
        if packet.worker != NODE {
            lines.borrow().get(&packet.worker).map(|line| line.orders.send(packet));
            continue;
        }
        match ToNodeEnvelope::decode(&packet.message[..])?.body {
            Some(ToNode::Files(name)) => {
                let archive = match packet.payload.into_view() {
                    Ok(archive) => archive,
                    Err(cause) => {
                        visit.crew.tell(FromNode::Failed(Payload::no_room(cause)));
                        continue;
                    }
                };
                let folder = visit.copies.path().to_owned();
                let unpack = move || (files.unpack(&folder, name, &archive), files);
                let unpacked;
                (unpacked, files) = spawn_blocking(unpack).await?;
                if let Err(cause) = unpacked {
                    let message = format!(
                        "the pool has closed: its files cannot be stored in {} on a node: {cause}. \
                         Check that disk.",
                        visit.copies.path().display()
                    );
                    visit.crew.tell(FromNode::Failed(Error::new(ErrorId::PoolAttachment, message)));
                }
            }
            Some(order) => visit.crew.obey(order)?,
            None => {}
        }
    }
    Ok(())
}

async fn tell(
    visit: &Visit,
    lines: &Lines,
    to_client: &mpsc::Sender<Outbound>,
) -> io::Result<Infallible> {
    loop {
        let Notice { message, text, socket } = visit.crew.next_notice().await;
        match (&message, socket) {
            (FromNode::Ready(ready), Some(socket)) => {
                let line =
                    Line::new(ready.worker, AsyncLink::new(socket.into())?, to_client.clone());
                lines.borrow_mut().insert(ready.worker, line);
            }
            // A death must come after its worker's last report.
            (FromNode::Died(death), _) => {
                let reports =
                    lines.borrow_mut().remove(&death.worker).and_then(|mut it| it.reports.take());
                if let Some(reports) = reports {
                    reports.await.ok();
                }
            }
            _ => {}
        }
        let payload = Arc::new(Transit::Viewed(PayloadView::Owned(text)));
        let notice = Outbound { payload, ..Outbound::plain(&message.sealed()) };
        to_client.send(notice).await.map_err(io::Error::other)?;
    }
}
