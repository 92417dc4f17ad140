//! Gets processes from a template, which starts at first need and again if it is lost.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;

use parhive_protocol::fork_server::{Ended, Fork, FromTemplate, FromTemplateEnvelope};
use parhive_sys::children::{adopt_orphans, end_children_except, kill_group};
use parhive_sys::signal::{self, Signal};
use parhive_transport::{Payload, is_hang_up};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_local};

use crate::async_io::{receive, watch};
use crate::fork_server::Template;

/// With no more orders unanswered, the template's socket cannot fill and block the node.
const MOST_UNANSWERED: usize = 4;

/// The commands that start a node's two templates.
pub struct Programs {
    pub octave: Vec<Vec<u8>>,
    pub commands: Vec<Vec<u8>>,
}

/// Dropping it ends the process, and the template then ends all that it started.
pub struct Child {
    pub id: u32,
    /// Closes with no value if the fork server dies first.
    ended: tokio::sync::watch::Receiver<Option<Ended>>,
}

impl Child {
    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some() || self.ended.has_changed().is_err()
    }

    pub async fn ended(&self) -> Ended {
        let mut receiver = self.ended.clone();
        let reported = receiver.wait_for(Option::is_some).await.ok().and_then(|ended| *ended);
        reported.unwrap_or_else(died_with_template)
    }

    pub fn kill(&self) {
        if !self.has_ended() {
            kill_group(self.id);
            // It may have left its group.
            signal::send(self.id, Signal::Kill);
        }
    }
}

fn died_with_template() -> Ended {
    Ended { status: Signal::Kill.number(), ..Ended::default() }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

struct Order {
    fork: Fork,
    descriptors: Vec<OwnedFd>,
    answer: oneshot::Sender<io::Result<Child>>,
}

pub struct Forker(RefCell<Option<(mpsc::UnboundedSender<Order>, JoinHandle<()>)>>);

/// The process ids of a node's living templates, which are its only rightful children.
type Templates = Rc<RefCell<BTreeSet<u32>>>;

impl Forker {
    pub fn pair(Programs { octave, commands }: Programs) -> [Self; 2] {
        // Only an ancient kernel refuses, and then a template's death leaves its orphans.
        adopt_orphans().ok();
        let templates = Templates::default();
        [octave, commands].map(|command| {
            let (orders, received) = mpsc::unbounded_channel();
            let keeper = spawn_local(keep(command, received, templates.clone()));
            Self(Some((orders, keeper)).into())
        })
    }

    pub async fn fork(&self, fork: Fork, descriptors: Vec<OwnedFd>) -> io::Result<Child> {
        let (answer, child) = oneshot::channel();
        let order = Order { fork: Fork { owns_descendants: true, ..fork }, descriptors, answer };
        self.0.borrow().as_ref().inspect(|(orders, _)| _ = orders.send(order));
        child.await.map_err(|_| io::Error::other("the node is stopping"))?
    }

    pub async fn close(&self) {
        if let Some((orders, keeper)) = self.0.take() {
            drop(orders);
            keeper.await.ok();
        }
    }
}

type Unanswered = VecDeque<oneshot::Sender<io::Result<Child>>>;

async fn keep(command: Vec<Vec<u8>>, mut orders: mpsc::UnboundedReceiver<Order>, all: Templates) {
    while let Some(first) = orders.recv().await {
        let mut template = match Template::start(&command) {
            Ok(template) => template,
            Err(cause) => {
                _ = first.answer.send(Err(cause));
                continue;
            }
        };
        let (id, mut unanswered) = (template.process_id(), Unanswered::new());
        all.borrow_mut().insert(id);
        let served = serve(&mut template, first, &mut orders, &mut unanswered).await;
        let last_words = template.finish().unwrap_or_default();
        all.borrow_mut().remove(&id);
        end_children_except(&all.borrow());
        if let Err(cause) = served {
            let cause = format!("{cause}. {last_words}");
            let cause = cause.trim_end_matches([' ', '.']);
            unanswered.into_iter().for_each(|answer| _ = answer.send(Err(io::Error::other(cause))));
        }
    }
}

/// Ends well when no more orders can come.
async fn serve(
    template: &mut Template,
    first: Order,
    orders: &mut mpsc::UnboundedReceiver<Order>,
    unanswered: &mut Unanswered,
) -> io::Result<()> {
    let (link, output) = (watch(&template.link)?, watch(template.output.reader())?);
    let (mut next, mut living) = (Some(first), BTreeMap::new());
    loop {
        if let Some(Order { fork, descriptors, answer }) = next.take() {
            let passed: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
            match template.link.send_with(&fork, &Payload::default(), &passed) {
                // If the template has gone, the next read says so.
                Err(cause) if !is_hang_up(&cause) => _ = answer.send(Err(cause)),
                _ => unanswered.push_back(answer),
            }
        }
        tokio::select! {
            order = orders.recv(), if unanswered.len() < MOST_UNANSWERED => match order {
                Some(order) => next = Some(order),
                None => return Ok(()),
            },
            ready = output.readable() => {
                ready?.clear_ready();
                template.output.lines()?;
            }
            packet = receive::<FromTemplateEnvelope>(&mut template.link, &link) => {
                let gone = || io::Error::other("the process that starts workers has ended");
                match packet?.ok_or_else(gone)?.message.body {
                    Some(FromTemplate::Forked(ready)) => {
                        template.has_forked = true;
                        let (end, ended) = tokio::sync::watch::channel(None);
                        living.insert(ready.worker, end);
                        let child = Child { id: ready.worker, ended };
                        unanswered.pop_front().map(|answer| answer.send(Ok(child)));
                    }
                    Some(FromTemplate::Ended(it)) => _ = living.remove(&it.worker).map(|end| end.send(Some(it))),
                    None => {}
                }
            }
        }
    }
}
