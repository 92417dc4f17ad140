//! The node of a local pool: a child of the client, which it serves until the client goes.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use parhive_core::model::Seat;
use parhive_protocol::fork_server::Fork;
use parhive_protocol::node::{FromNode, Grant, Start, ToNode, ToNodeEnvelope};
use parhive_protocol::worker::Enlistment;
use parhive_store::files::as_path;
use parhive_store::folder::{Change, JobFolder};
use parhive_sys::machine::host_name;
use parhive_transport::{AsyncLink, Link, Payload};
use prost::Message;
use tokio::task::spawn_local;

use super::{Berth, Crew, Notice, cannot_keep};
use crate::message_router::Office;
use crate::process_monitor::{self, status_socket};
use crate::spawner::{Forker, Programs};

async fn order(client: &AsyncLink) -> io::Result<Option<ToNode>> {
    let packet = client.receive().await?.map(|it| it.decode::<ToNodeEnvelope>()).transpose()?;
    Ok(packet.and_then(|packet| packet.message.body))
}

/// No worker outlives this call. Must run in a `LocalSet`.
pub async fn serve_local_pool(client: Link) -> io::Result<()> {
    let client = AsyncLink::new(client)?;
    let Some(ToNode::Start(start)) = order(&client).await? else { return Ok(()) };
    let Start { octave, workers, threads, job, spec, .. } = *start;
    let _lookout = status_socket::open_for_pool("local", async || process_monitor::survey());
    let [forker, _] = Forker::pair(Programs { octave, commands: Vec::new() }).map(Rc::new);
    let (crew, office) = (Rc::new(Crew::default()), Office::open(None));
    crew.tell(FromNode::Granted(Grant { slots: workers, job: 0 }));
    for slot in 0..workers {
        let (crew, forker) = (crew.clone(), forker.clone());
        let fork = Fork { slot, threads, ..Fork::default() };
        let enlistment = job.clone().map(|mut it: Enlistment| {
            it.attempt.task += 1 + slot;
            it
        });
        let seat = Seat { worker: (slot + 1).to_string(), node: host_name(), ..Seat::default() };
        let berth =
            Berth { fork, seat, memory: spec.needs.memory, enlistment, office: office.clone() };
        spawn_local(async move {
            if let Err(cause) = crew.fill(&forker, berth).await {
                crew.tell(FromNode::Failed(cannot_keep(cause)));
            }
        });
    }
    let obey = async {
        while let Some(order) = order(&client).await? {
            match (order, &job) {
                // The job's diary has it already, so it may be lost.
                (ToNode::Remark(text), Some(it)) => {
                    let mut folder = JobFolder::at(as_path(&it.job.origin.storage), it.attempt.job);
                    folder.change(|_| Ok(Change::Remark(text.clone()))).ok();
                }
                (order, _) => crew.obey(order)?,
            }
        }
        io::Result::Ok(())
    };
    let tell = async {
        loop {
            let Notice { message, text, socket } = crew.next_notice().await;
            let passed: Vec<_> = socket.iter().map(AsFd::as_fd).collect();
            let (message, text) = (message.sealed().encode_to_vec(), Payload::from_bytes(&text)?);
            client.send(&message, &text, &passed).await?;
        }
    };
    // Whichever fails, the client finds its link closed.
    _ = tokio::select! { ended = obey => ended, failed = tell => failed };
    drop(client);
    crew.dismiss();
    crew.all_gone().await;
    forker.close().await;
    Ok(())
}
