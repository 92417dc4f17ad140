//! The client's connections to a node and its workers, merged into one stream of events.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parhive_core::{Context, Error, Result, fail, units};
use parhive_wire::message::node::{
    ChunkSize, FromNode, FromNodeEnvelope, PostMortem, Start, ToNode,
};
use parhive_wire::message::worker::{FromWorker, FromWorkerEnvelope, ToWorker};
use parhive_wire::{Link, Packet, Payload, is_hang_up};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

pub use crate::host::POLL_STEP;
use crate::session::Session;

const SLOW_START: Duration = Duration::from_secs(10);

/// Workers are named by slot here.
pub enum Event {
    Ready(usize),
    Report(usize, FromWorker, Payload),
    TakenBack(usize, ChunkSize),
    Died(usize, PostMortem),
    Output { is_stderr: bool, text: Payload },
    Settled,
}

struct Worker {
    pid: u32,
    /// `None` between the end of its socket and the node's word of its death.
    link: Option<Link>,
    has_environment: bool,
}

pub struct Links {
    /// Declared before `process`: the node ends when this closes.
    node: Link,
    workers: Vec<Option<Worker>>,
    events: VecDeque<Event>,
    environment: (Vec<u8>, Payload),
    _process: NodeProcess,
}

struct NodeProcess(Child);

impl Drop for NodeProcess {
    fn drop(&mut self) {
        // This fails only if the user's own `waitpid` has collected the node.
        self.0.wait().ok();
    }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    let advice = "The next parfor or parpool starts a new one.";
    Error::new("pool:lost", format!("the pool has closed: {cause}. {advice}"))
}

impl Links {
    /// Starts a private node, and waits for all its workers.
    pub fn start(session: &Session, size: usize, threads: usize) -> Result<Self> {
        let installation = &session.installation;
        let what = format!("{} cannot be started", installation.executable.display());
        let advice =
            "Reinstall the package, or check the limits on processes and files (ulimit -a).";
        let (ours, theirs) = Link::socket_pair().context("pool:startFailed", &what, advice)?;
        // Its own process group keeps the terminal's Ctrl-C away from it.
        let process = Command::new(&installation.executable)
            .arg("pool-node")
            .stdin(theirs)
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()
            .context("pool:startFailed", &what, advice)?;
        let mut links = Self {
            node: ours.into(),
            workers: (0..size).map(|_| None).collect(),
            events: VecDeque::new(),
            environment: Default::default(),
            _process: NodeProcess(process),
        };
        let octave = installation.template.iter().map(|word| word.as_bytes().into()).collect();
        links.tell_node(ToNode::Start(Start {
            octave,
            workers: size as u32,
            threads: threads as u32,
        }))?;

        let mut slow_after = Some(Instant::now() + SLOW_START);
        while links.ready().count() < size {
            if session.host.interrupted() {
                return Err(Error::interrupted());
            } else if slow_after.take_if(|time| *time < Instant::now()).is_some() {
                let (ready, waited) = (links.ready().count(), units::duration(SLOW_START));
                let message = format!(
                    "only {ready} of {size} workers have started after {waited}. The machine or its \
                     file system may be overloaded; still waiting."
                );
                session.host.warn(Error::new("pool:slowStart", message));
            }
            links.next_event(POLL_STEP)?;
        }
        Ok(links)
    }

    pub fn ready(&self) -> impl Iterator<Item = usize> {
        (0..self.workers.len()).filter(|&slot| self.workers[slot].is_some())
    }

    pub fn pid(&self, slot: usize) -> u32 {
        self.workers[slot].as_ref().map_or(0, |worker| worker.pid)
    }

    pub fn tell_node(&self, message: ToNode) -> Result<()> {
        match self.node.send(&message.sealed()) {
            // What the node said before it went is still to be read.
            Err(error) if !is_hang_up(&error) => Err(lost(error)),
            _ => Ok(()),
        }
    }

    /// A send to a dead worker is no error: its death is reported as an event.
    pub fn send(&self, slot: usize, order: ToWorker, payload: &Payload) -> Result<()> {
        let Some(link) = self.workers[slot].as_ref().and_then(|w| w.link.as_ref()) else {
            return Ok(());
        };
        match link.send_with(&order.sealed(), payload, &[]) {
            Err(error) if !is_hang_up(&error) => Err(lost(error)),
            _ => Ok(()),
        }
    }

    pub fn set_environment(&mut self, encoded: &[u8]) -> Result<()> {
        if self.environment.0 != encoded {
            self.environment = (encoded.into(), Payload::from_bytes(encoded).map_err(lost)?);
            self.workers.iter_mut().flatten().for_each(|worker| worker.has_environment = false);
        }
        Ok(())
    }

    /// Sends the environment, unless the worker has it.
    pub fn update_environment(&mut self, slot: usize) -> Result<()> {
        if let Some(worker) = &mut self.workers[slot]
            && !std::mem::replace(&mut worker.has_environment, true)
        {
            self.send(slot, ToWorker::Environment(()), &self.environment.1)?;
        }
        Ok(())
    }

    /// The worker may have failed to apply it.
    pub fn doubt_environment(&mut self, slot: usize) {
        self.workers[slot].iter_mut().for_each(|worker| worker.has_environment = false);
    }

    pub fn next_event(&mut self, timeout: Duration) -> Result<Option<Event>> {
        if self.events.is_empty() {
            for source in self.readable(timeout).map_err(lost)? {
                match source {
                    Some(slot) => drop(self.hear_worker(slot)?),
                    // Only when no report is queued: a death must come after its worker's reports,
                    // and must not change the slot under them.
                    None if self.events.is_empty() => self.hear_node()?,
                    None => {}
                }
            }
        }
        let event = self.events.pop_front();
        if let Some(Event::Died(slot, _)) = event {
            self.workers[slot] = None;
        }
        Ok(event)
    }

    /// The slots with something to read, and then `None` for the node.
    fn readable(&self, timeout: Duration) -> io::Result<Vec<Option<usize>>> {
        let workers = self.workers.iter().enumerate();
        let open = workers
            .filter_map(|(slot, worker)| Some((Some(slot), worker.as_ref()?.link.as_ref()?)));
        let (sources, mut sockets): (Vec<_>, Vec<_>) = (open.chain([(None, &self.node)]))
            .map(|(source, link)| (source, PollFd::from_borrowed_fd(link.as_fd(), PollFlags::IN)))
            .unzip();
        match poll(&mut sockets, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready =
            sources.into_iter().zip(sockets).filter(|(_, socket)| !socket.revents().is_empty());
        Ok(ready.map(|(source, _)| source).collect())
    }

    /// Whether there was a report.
    fn hear_worker(&mut self, slot: usize) -> Result<bool> {
        let Some(Worker { pid, link: Some(link), .. }) = &mut self.workers[slot] else {
            return Ok(false);
        };
        match link.try_receive::<FromWorkerEnvelope>() {
            Ok(Some(Packet { message, payload, .. })) => {
                self.events.extend(message.body.map(|report| Event::Report(slot, report, payload)));
                Ok(true)
            }
            Ok(None) => {
                let pid = *pid;
                self.workers[slot].iter_mut().for_each(|worker| worker.link = None);
                // Without its socket it is of no use, even if it lives.
                self.tell_node(ToNode::Kill(pid)).map(|()| false)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(lost(error)),
        }
    }

    fn hear_node(&mut self) -> Result<()> {
        let Some(mut packet) = self.node.receive::<FromNodeEnvelope>().map_err(lost)? else {
            return Err(lost("the process that watches its workers was killed"));
        };
        let slot_of = |pid| (0..self.workers.len()).find(|&slot| pid != 0 && self.pid(slot) == pid);
        let event = match packet.message.body {
            Some(FromNode::Ready(ready)) => {
                let slot = ready.slot as usize;
                let (Some(place), Some(socket)) =
                    (self.workers.get_mut(slot), packet.descriptors.pop())
                else {
                    fail!("pool:lost", "too many files are open for this pool. Raise 'ulimit -n'.");
                };
                let link = Some(socket.into());
                *place = Some(Worker { pid: ready.worker, link, has_environment: false });
                Some(Event::Ready(slot))
            }
            Some(FromNode::Died(death)) => {
                let Some(slot) = slot_of(death.worker) else { return Ok(()) };
                while self.hear_worker(slot)? {}
                Some(Event::Died(slot, death))
            }
            Some(FromNode::TakenBack(size)) => {
                slot_of(size.worker).map(|s| Event::TakenBack(s, size))
            }
            Some(FromNode::Output(output)) => {
                Some(Event::Output { is_stderr: output.is_stderr, text: packet.payload })
            }
            Some(FromNode::Settled(())) => Some(Event::Settled),
            Some(FromNode::Failed(error)) => return Err(error),
            None => None,
        };
        self.events.extend(event);
        Ok(())
    }
}
