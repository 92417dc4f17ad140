//! An interactive pool on a scheduler's nodes. Its hub is a child of the client, so the allocation
//! ends with the client, however that ends.

mod source;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parhive_core::model::Vitals;
use parhive_core::{Error, ErrorId, Result};
use parhive_node::status_socket;
use parhive_protocol::Access;
use parhive_protocol::cluster::Request;
use parhive_protocol::node::{FromNode, Start};
use parhive_transport::{AsyncLink, Link, Payload};
use prost::Message;
use source::Source;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::executable::Executable;
use crate::fleet::{self, FAREWELL, Fleet};
use crate::hub::{Hub, Line, Reach};
use crate::plan::{Folder, Plan};

const LOOK: Duration = Duration::from_millis(500);

/// If the client has gone, the next read says so.
async fn tell(client: &AsyncLink, message: FromNode) {
    client.send(&message.sealed().encode_to_vec(), &Payload::default(), &[]).await.ok();
}

/// Returns once all the workers are ready.
async fn open(parhive: &Executable, client: &AsyncLink, start: &Start) -> Result<(Hub, Source)> {
    let mut plan = Plan {
        site: start.site.clone().unwrap_or_default(),
        octave: start.octave.clone(),
        workers: start.workers,
        threads: start.threads,
        memory: start.spec.needs.memory,
        per_node: start.spec.needs.tasks_per_node,
        ..Plan::default()
    };
    let reach = match Source::is_on_this_host(&plan) {
        true => Reach::ThisHost,
        false => Reach::OtherHosts(&plan.site.pool_address),
    };
    let mut hub = Hub::open(&plan.site, reach, (1, mpsc::unbounded_channel().0)).await?;
    plan.hub = hub.nodes_access.clone();
    let (mut source, began) = (Source::start(parhive, plan).await?, Instant::now());
    while hub.line.workers().await? < start.workers {
        if let Some(reason) = source.check(true).await? {
            tell(client, FromNode::Waits(reason)).await;
        }
        fleet::pause(began).await;
    }
    Ok((hub, source))
}

/// The scheduler is asked only while no node is connected.
async fn watch(hub: &mut Line, source: &mut Source) -> Error {
    loop {
        sleep(LOOK).await;
        if hub.workers().await.unwrap_or(0) == 0
            && let Err(cause) = source.check(false).await
        {
            let message = format!("the pool has closed: {cause} Open another with parpool.");
            return Error::new(ErrorId::PoolLost, message);
        }
    }
}

async fn workers(hub: &Access) -> Result<Vec<Vitals>> {
    let findings = Line::open(hub).await?.ask(Request::Examine(false)).await?.findings;
    Ok(findings.into_iter().flat_map(|node| node.workers).collect())
}

/// Gets nodes for the client's pool, and then serves as its gateway.
pub async fn serve_pool(parhive: &Executable, client: Link) -> io::Result<()> {
    let client = AsyncLink::new(client)?;
    let Some(start) = parhive_gateway::await_start(&client).await? else { return Ok(()) };
    let opened = tokio::select! {
        opened = open(parhive, &client, &start) => opened,
        _ = client.receive() => return Ok(()),
    };
    let (mut hub, mut source) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            tell(&client, FromNode::Failed(error)).await;
            return Ok(());
        }
    };
    let access = hub.own_access.clone();
    let _lookout = status_socket::open_for_pool("scheduler", async move || {
        workers(&access).await.unwrap_or_default()
    });
    let start = Start { manager: Some(hub.own_access.clone()), site: None, ..start };
    parhive_gateway::serve(client, start, watch(&mut hub.line, &mut source)).await;
    let leave = async {
        let began = Instant::now();
        while hub.line.workers().await? > 0 {
            hub.line.dismiss_nodes().await?;
            fleet::pause(began).await;
        }
        source.await_end().await;
        Result::Ok(())
    };
    timeout(FAREWELL, leave).await.ok();
    Ok(())
}

/// What a scheduler starts for a pool.
pub async fn start_nodes_of_pool(parhive: &Executable, folder: PathBuf) -> Result<()> {
    let folder = Folder(folder);
    let started = async {
        let plan = folder.read()?;
        let mut hub = Line::open(&plan.hub).await?;
        let mut fleet = Fleet::launch(parhive, folder.clone(), plan)?;
        match fleet.assemble(&mut hub, async |_| Ok(())).await {
            // A short-lived pool may be over between two looks.
            Err(error) if error.is(ErrorId::ManagerUnreachable) => Ok(fleet),
            assembled => assembled.map(|()| fleet),
        }
    };
    started.await.inspect_err(|error| folder.report(error))?.end().await;
    Ok(())
}
