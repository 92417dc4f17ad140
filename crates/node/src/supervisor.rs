//! Keeps a set of workers alive for whoever holds the other end of a link.

use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use parhive_core::Error;
use parhive_wire::message::node::{
    ChunkSize, FromNode, Output, Ready, Start, ToNode, ToNodeEnvelope,
};
use parhive_wire::message::template::{Ended, Fork, FromTemplate, FromTemplateEnvelope};
use parhive_wire::{Link, Payload};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::template::Template;
use crate::worker::Worker;

/// A slot whose workers die this often in a row, each at once and idle, is not refilled.
const MAX_STILLBIRTHS: u32 = 20;
const AT_ONCE: Duration = Duration::from_millis(100);

/// Serves `owner` until it goes. No worker outlives this call.
pub fn supervise(mut owner: Link) -> io::Result<()> {
    let first = owner.receive::<ToNodeEnvelope>()?.and_then(|packet| packet.message.body);
    let Some(ToNode::Start(start)) = first else { return Ok(()) };
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;

    let mut supervisor = Supervisor { owner, start, slots: Vec::new() };
    while let Err(error) = supervisor.run_template() {
        if error.kind() != io::ErrorKind::UnexpectedEof {
            let message = format!(
                "the pool's workers could not be kept running: {error}\nCheck that this Octave \
                 starts by itself, and the limits on memory, processes and open files (ulimit -a)."
            );
            // The owner may be what failed.
            supervisor.tell(FromNode::Failed(Error::new("pool:startFailed", message))).ok();
            break;
        }
    }
    Ok(())
}

struct Slot {
    worker: Worker,
    requested: Instant,
    stillbirths: u32,
}

struct Supervisor {
    owner: Link,
    start: Start,
    slots: Vec<Slot>,
}

impl Supervisor {
    /// Ends with `UnexpectedEof` if a template that worked is lost, and another should start.
    fn run_template(&mut self) -> io::Result<()> {
        let mut template = Template::start(&self.start.octave)?;
        let outcome = self.serve(&mut template);
        let (worked, last_words) = (template.has_forked, template.finish()?);
        let Err(error) = outcome else { return Ok(()) };
        if error.kind() != io::ErrorKind::UnexpectedEof {
            return Err(error);
        } else if !worked {
            return Err(io::Error::other(format!("Octave ended as it started. {last_words}")));
        }
        for slot in 0..self.slots.len() {
            self.slots[slot].worker.signal(Signal::KILL);
            self.report_death(slot, Ended { status: Signal::KILL.as_raw(), ..Ended::default() })?;
        }
        Err(error)
    }

    fn serve(&mut self, template: &mut Template) -> io::Result<()> {
        self.slots.clear();
        loop {
            // One request at a time, so that neither side's socket can fill.
            let forked = self.slots.last().is_none_or(|slot| slot.worker.pid != 0);
            if forked && self.slots.len() < self.start.workers as usize {
                self.slots.push(self.request(template, self.slots.len(), 0)?);
            }
            for source in self.wait(template)? {
                match source {
                    0 if !self.hear_owner()? => return Ok(()),
                    0 => {}
                    1 => self.hear_template(template)?,
                    2 => drop(template.output.lines()?),
                    stream => self.forward((stream - 3) / 2, (stream - 3) % 2, false)?,
                }
            }
        }
    }

    fn request(&self, template: &Template, slot: usize, stillbirths: u32) -> io::Result<Slot> {
        let fork = Fork { slot: slot as u32, threads: self.start.threads, ..Fork::default() };
        let worker = Worker::request(&template.link, fork)?;
        Ok(Slot { worker, requested: Instant::now(), stillbirths })
    }

    /// The sources that have something to read: owner, template, its output, then each stream.
    fn wait(&self, template: &Template) -> io::Result<Vec<usize>> {
        let streams = self.slots.iter().flat_map(|slot| &slot.worker.streams).map(|s| s.reader());
        let own = [self.owner.as_fd(), template.link.as_fd(), template.output.reader()];
        let mut sources: Vec<_> = own
            .into_iter()
            .chain(streams)
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        retry_on_intr(|| poll(&mut sources, None))?;
        Ok((0..sources.len()).filter(|&k| !sources[k].revents().is_empty()).collect())
    }

    fn slot_of(&self, pid: u32) -> Option<usize> {
        self.slots.iter().position(|slot| slot.worker.pid == pid)
    }

    fn worker(&self, pid: u32) -> Option<&Worker> {
        self.slot_of(pid).map(|slot| &self.slots[slot].worker)
    }

    fn tell(&self, message: FromNode) -> io::Result<()> {
        self.owner.send(&message.sealed())
    }

    /// False once the owner has gone.
    fn hear_owner(&mut self) -> io::Result<bool> {
        let Some(packet) = self.owner.receive::<ToNodeEnvelope>()? else { return Ok(false) };
        match packet.message.body {
            Some(ToNode::TakeBack(asked)) => {
                if let Some(worker) = self.worker(asked.worker) {
                    let count = worker.claims.take_back(asked.chunk, asked.count);
                    self.tell(FromNode::TakenBack(ChunkSize { count, ..asked }))?;
                }
            }
            Some(ToNode::Interrupt(pid)) => {
                self.worker(pid).iter().for_each(|w| w.signal(Signal::INT))
            }
            Some(ToNode::Kill(pid)) => self.worker(pid).iter().for_each(|w| w.signal(Signal::KILL)),
            Some(ToNode::Settle(())) => {
                self.drain(0..self.slots.len())?;
                for slot in 0..self.slots.len() {
                    self.slots[slot].worker.claims.reset();
                    self.slots[slot].worker.streams[1].take_tail();
                }
                self.tell(FromNode::Settled(()))?;
            }
            Some(ToNode::Start(_)) | None => {}
        }
        Ok(true)
    }

    fn hear_template(&mut self, template: &mut Template) -> io::Result<()> {
        let packet = template.link.receive::<FromTemplateEnvelope>()?;
        match packet.ok_or(io::ErrorKind::UnexpectedEof)?.message.body {
            Some(FromTemplate::Forked(ready)) => {
                template.has_forked = true;
                self.hand_over(ready)
            }
            Some(FromTemplate::Ended(ended)) => self.replace(template, ended),
            None => Ok(()),
        }
    }

    fn hand_over(&mut self, ready: Ready) -> io::Result<()> {
        let Some(Slot { worker, .. }) = self.slots.get_mut(ready.slot as usize) else {
            return Ok(());
        };
        worker.pid = ready.worker;
        let Some(socket) = worker.socket.take() else { return Ok(()) };
        self.owner.send_with(
            &FromNode::Ready(ready).sealed(),
            &Payload::default(),
            &[socket.as_fd()],
        )
    }

    fn replace(&mut self, template: &Template, ended: Ended) -> io::Result<()> {
        let Some(slot) = self.slot_of(ended.worker) else { return Ok(()) };
        let old = &self.slots[slot];
        let stillborn = old.requested.elapsed() < AT_ONCE && old.worker.claims.progress().0 == 0;
        let stillbirths = if stillborn { old.stillbirths + 1 } else { 0 };
        let cause = self.report_death(slot, ended)?;
        if stillbirths >= MAX_STILLBIRTHS {
            return Err(io::Error::other(format!("each new worker {cause}")));
        }
        self.slots[slot] = self.request(template, slot, stillbirths)?;
        Ok(())
    }

    fn report_death(&mut self, slot: usize, ended: Ended) -> io::Result<String> {
        self.drain(slot..slot + 1)?;
        let post_mortem = self.slots[slot].worker.post_mortem(ended);
        let cause = post_mortem.cause.clone();
        self.tell(FromNode::Died(post_mortem))?;
        Ok(cause)
    }

    /// Unfinished lines go last, so that no whole line is joined onto one.
    fn drain(&mut self, slots: Range<usize>) -> io::Result<()> {
        for to_the_end in [false, true] {
            for slot in slots.clone() {
                (0..2).try_for_each(|stream| self.forward(slot, stream, to_the_end))?;
            }
        }
        Ok(())
    }

    fn forward(&mut self, slot: usize, stream: usize, to_the_end: bool) -> io::Result<()> {
        let worker = &mut self.slots[slot].worker;
        let source = &mut worker.streams[stream];
        let text = if to_the_end { source.drain()? } else { source.lines()? };
        if text.is_empty() {
            return Ok(());
        }
        let output = FromNode::Output(Output { worker: worker.pid, is_stderr: stream == 1 });
        self.owner.send_with(&output.sealed(), &Payload::from_bytes(&text)?, &[])
    }
}
