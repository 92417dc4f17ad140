//! Forks workers or commands for the node, and reports how each ends.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use parhive_protocol::fork_server::{Fork, FromTemplate};
use parhive_protocol::node::Ready;
use parhive_transport::claims::Claims;
use parhive_transport::{Link, Packet};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::children::Children;
use crate::orders::Worker;
use crate::{client_link, threads};

/// Octave's signal thread can win a race for SIGCHLD, and then no alarm rings.
const LOOK_ANYWAY: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// What a shell exits with when it cannot run a command.
const CANNOT_RUN: i32 = 127;

/// Returns a worker in each forked child, and `None` in the template once the node has gone.
pub fn serve_as_template() -> io::Result<Option<Worker>> {
    serve()?.map(|order| become_worker(order.message, order.descriptors)).transpose()
}

/// The same for commands. It is small and has one thread, so it forks faster than the node could.
pub fn serve_commands() -> io::Result<()> {
    let Some(Packet { message: fork, descriptors, .. }) = serve()? else { return Ok(()) };
    for output in &descriptors {
        rustix::stdio::dup2_stdout(output)?;
        rustix::stdio::dup2_stderr(output)?;
    }
    let text = OsStr::from_bytes;
    let mut words = fork.command.iter().map(|word| text(word));
    let program = words.next().unwrap_or_default();
    let variables = fork.variables.iter().map(|it| (text(&it.name), text(&it.value)));
    let cause =
        Command::new(program).args(words).envs(variables).current_dir(text(&fork.folder)).exec();
    eprintln!(
        "parhive: '{}' cannot be run on this node: {cause}. Give its full path, or send it along \
         with --attach. For a line of shell code, use: sh -c '...'",
        program.display()
    );
    signal_hook::low_level::exit(CANNOT_RUN)
}

/// Returns the node's order in each forked child.
fn serve() -> io::Result<Option<Packet<Fork>>> {
    let mut node = Link::from_parent()?;
    let mut children = Children::new()?;
    loop {
        let mut sources =
            [PollFd::new(&node, PollFlags::IN), PollFd::new(&children.alarm, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, Some(&LOOK_ANYWAY)))?;
        let asked = !sources[0].revents().is_empty();
        for ended in children.reap() {
            // If the node has gone, the next read says so.
            node.send(&FromTemplate::Ended(ended).sealed()).ok();
        }
        if !asked {
            continue;
        }
        let Some(packet) = node.receive::<Fork>()? else {
            return children.end_all().map(|()| None);
        };
        let Some(child) = children.fork(packet.message.owns_descendants)? else {
            if let group @ [_, ..] = &packet.message.control_group[..] {
                // If this fails, the node still watches the memory.
                std::fs::write(OsStr::from_bytes(group), "0").ok();
            }
            return Ok(Some(packet));
        };
        let ready = Ready { worker: child as u32, slot: packet.message.slot, ..Ready::default() };
        node.send(&FromTemplate::Forked(ready).sealed()).ok();
    }
}

pub fn exit_at_once() -> ! {
    signal_hook::low_level::exit(0)
}

fn become_worker(fork: Fork, mut descriptors: Vec<OwnedFd>) -> io::Result<Worker> {
    let mailbox = if descriptors.len() > 4 { descriptors.pop() } else { None };
    let [socket, claims, stdout, stderr]: [OwnedFd; 4] =
        descriptors.try_into().map_err(|_| io::Error::other("too many files are open"))?;
    rustix::stdio::dup2_stdout(stdout)?;
    rustix::stdio::dup2_stderr(stderr)?;
    // Octave's handlers would save a workspace file, or hide the signal behind an exit status.
    for signal in [libc::SIGHUP, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: restoring a default action installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    threads::set_count(fork.threads);
    client_link::open(socket)?;
    Ok(Worker::new(Claims::open(&File::from(claims))?, fork, mailbox))
}
