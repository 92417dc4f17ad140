//! Makes the nodes of a pool on a job manager look like the one node of a local pool. It is a child
//! of the client, so it holds the lease however busy Octave is, and frees it however Octave ends.

mod job;
mod node;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parhive_core::model::JobId;
use parhive_core::{Error, ErrorId};
use parhive_protocol::Access;
use parhive_protocol::cluster::Lease;
use parhive_protocol::node::{ChunkSize, FromNode, PostMortem, Start, ToNode, ToNodeEnvelope};
use parhive_protocol::worker::{ToWorker, ToWorkerEnvelope};
use parhive_transport::tunnel::Outbound;
use parhive_transport::{AsyncLink, Link, Packet, Payload, Transit};
use prost::Message;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::{JoinHandle, spawn_blocking, spawn_local};
use tokio::time::timeout;

/// How long the nodes, and then the manager, get to hear that the pool has closed.
const FAREWELL: Duration = Duration::from_secs(4);

struct Worker {
    node: String,
    process: u32,
    slot: u32,
    link: Rc<AsyncLink>,
}

/// A shared payload's inode, size and time, with its digest.
type Hashed = ((u64, u64, i64), blake3::Hash);

struct Gateway {
    client: AsyncLink,
    manager: Access,
    job: Cell<JobId>,
    /// The client is the lead task of that job.
    is_lead: bool,
    idle_since: Cell<Option<Instant>>,
    lease: watch::Sender<Lease>,
    /// By the number that the client knows each by.
    workers: RefCell<BTreeMap<u32, Worker>>,
    last_worker: Cell<u32>,
    /// The task that keeps each node's tunnel up.
    keepers: RefCell<BTreeMap<String, JoinHandle<()>>>,
    tunnels: RefCell<BTreeMap<String, mpsc::Sender<Outbound>>>,
    /// The nodes that owe a `Settled`.
    unsettled: RefCell<BTreeSet<String>>,
    /// For the nodes that join later.
    files: RefCell<BTreeMap<Vec<u8>, Arc<Transit>>>,
    hashed: Mutex<Option<Hashed>>,
    /// Held from a change of `workers` until the client has been told of it.
    telling: Mutex<()>,
}

/// The client's first message. `None` if it has gone.
pub async fn await_start(client: &AsyncLink) -> io::Result<Option<Start>> {
    let first = client.receive().await?.map(Packet::decode::<ToNodeEnvelope>).transpose()?;
    let Some(ToNode::Start(start)) = first.and_then(|it| it.message.body) else { return Ok(None) };
    Ok(Some(*start))
}

/// Must run in a `LocalSet`.
pub async fn serve_as_gateway(client: Link) -> io::Result<()> {
    let client = AsyncLink::new(client)?;
    if let Some(start) = await_start(&client).await? {
        serve(client, start, std::future::pending()).await;
    }
    Ok(())
}

/// Serves the client until it goes, the pool's job ends, or its nodes are `lost` for good.
pub async fn serve(client: AsyncLink, start: Start, lost: impl Future<Output = Error>) {
    let manager = start.manager.clone().unwrap_or_default();
    let (lease, workers, last_worker, keepers, tunnels, unsettled, files, hashed, telling) =
        Default::default();
    let gateway = Rc::new(Gateway {
        client,
        job: start.job.as_ref().map_or(0, |it| it.attempt.job).into(),
        is_lead: start.job.is_some(),
        idle_since: Some(Instant::now()).into(),
        manager,
        lease,
        workers,
        last_worker,
        keepers,
        tunnels,
        unsettled,
        files,
        hashed,
        telling,
    });
    let obey = async {
        while let Some(packet) = gateway.client.receive().await? {
            gateway.obey(packet)?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        _ = obey => {}
        Err(end) = job::hold(&gateway, start) => return gateway.tell(FromNode::Failed(end)).await,
        end = lost => return gateway.tell(FromNode::Failed(end)).await,
    }
    gateway.tunnels.take();
    gateway.lease.send_modify(|lease| lease.token.clear());
    let keepers = gateway.keepers.take().into_values();
    timeout(FAREWELL, async {
        for keeper in keepers {
            keeper.await.ok();
        }
    })
    .await
    .ok();
    timeout(FAREWELL, job::give_up(&gateway)).await.ok();
}

impl Gateway {
    async fn tell(&self, message: FromNode) {
        self.tell_with(message, &Payload::default(), &[]).await;
    }

    /// If the client has gone, the next read says so.
    async fn tell_with(&self, message: FromNode, payload: &Payload, passed: &[BorrowedFd<'_>]) {
        self.client.send(&message.sealed().encode_to_vec(), payload, passed).await.ok();
    }

    /// What a lost tunnel misses is settled by the loss of its workers.
    fn send(&self, node: &str, packet: Outbound) {
        self.tunnels.borrow().get(node).inspect(|tunnel| _ = tunnel.try_send(packet));
    }

    fn send_files(&self, node: &str, name: &[u8], archive: &Arc<Transit>) {
        let order = ToNode::Files(name.into()).sealed();
        self.send(node, Outbound { payload: archive.clone(), ..Outbound::plain(&order) });
    }

    fn obey(self: &Rc<Self>, packet: Packet<Vec<u8>>) -> io::Result<()> {
        let Packet { message, payload, .. } = packet.decode::<ToNodeEnvelope>()?;
        let about = |number, order: &dyn Fn(u32) -> ToNode| {
            if let Some(worker) = self.workers.borrow().get(&number) {
                self.send(&worker.node, Outbound::plain(&order(worker.process).sealed()));
            }
        };
        let nodes = || self.tunnels.borrow().keys().cloned().collect::<BTreeSet<_>>();
        match message.body {
            Some(ToNode::TakeBack(it)) => {
                about(it.worker, &|worker| ToNode::TakeBack(ChunkSize { worker, ..it }));
            }
            Some(ToNode::Interrupt(number)) => about(number, &ToNode::Interrupt),
            Some(ToNode::Kill(number)) => about(number, &ToNode::Kill),
            Some(ToNode::Examine(number)) => about(number, &ToNode::Examine),
            Some(ToNode::Idle(is_idle)) => self.idle_since.set(is_idle.then(Instant::now)),
            Some(ToNode::Remark(text)) => _ = spawn_local(job::remark(self.clone(), text)),
            Some(ToNode::Settle(())) if nodes().is_empty() => {
                let gateway = self.clone();
                spawn_local(async move { gateway.tell(FromNode::Settled(())).await });
            }
            Some(order @ ToNode::Settle(())) => {
                nodes()
                    .iter()
                    .for_each(|it| self.send(it, Outbound::plain(&order.clone().sealed())));
                self.unsettled.replace(nodes());
            }
            Some(news @ ToNode::Progress(_)) => {
                nodes()
                    .iter()
                    .for_each(|it| self.send(it, Outbound::plain(&news.clone().sealed())));
            }
            Some(ToNode::Files(name)) => {
                let archive = Transit::new(payload).into();
                nodes().iter().for_each(|node| self.send_files(node, &name, &archive));
                self.files.borrow_mut().insert(name, archive);
            }
            Some(ToNode::Start(_)) | None => {}
        }
        Ok(())
    }

    async fn settled(&self, node: &str) {
        let was_owed = self.unsettled.borrow_mut().remove(node);
        if was_owed && self.unsettled.borrow().is_empty() {
            self.tell(FromNode::Settled(())).await;
        }
    }

    async fn bury(&self, death: PostMortem) {
        let Some(worker) = self.workers.borrow_mut().remove(&death.worker) else { return };
        worker.link.hang_up();
        self.tell(FromNode::Died(death)).await;
    }

    async fn forward_orders(self: Rc<Self>, node: String, process: u32, link: Rc<AsyncLink>) {
        let forward = async {
            while let Some(Packet { message, payload, .. }) = link.receive().await? {
                // The client sends files before the orders that need them.
                loop {
                    match self.client.try_receive() {
                        Ok(Some(packet)) => self.obey(packet)?,
                        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                        _ => break,
                    }
                }
                let order = ToWorkerEnvelope::decode(&message[..])?.body;
                let may_repeat = !matches!(order, Some(ToWorker::Chunk(_) | ToWorker::Post(_)));
                let identity = match &payload {
                    Payload::Shared(file) if may_repeat => Some(file.metadata()?),
                    _ => None,
                };
                let mut packet = Outbound::new(process, message, payload);
                if let Some(it) = identity {
                    let identity = (it.ino(), it.len(), it.ctime_nsec());
                    packet.digest = Some(self.digest(identity, packet.payload.clone()).await?);
                }
                self.send(&node, packet);
            }
            Ok(())
        };
        if let Err(cause) = forward.await {
            self.tell(FromNode::Failed(Payload::no_room(cause))).await;
        }
    }

    /// A value that goes to every worker is read once.
    async fn digest(
        &self,
        identity: (u64, u64, i64),
        value: Arc<Transit>,
    ) -> io::Result<blake3::Hash> {
        let mut last = self.hashed.lock().await;
        match *last {
            Some((known, digest)) if known == identity => Ok(digest),
            _ => Ok(last.insert((identity, spawn_blocking(move || value.digest()).await??)).1),
        }
    }
}

fn closed(gateway: &Gateway, id: ErrorId, cause: impl std::fmt::Display) -> Error {
    let (job, manager) = (gateway.job.get(), &gateway.manager.name);
    let message = format!(
        "the pool, job {job} on {manager}, has closed: {cause}. Open another with parpool."
    );
    Error::new(id, message)
}
