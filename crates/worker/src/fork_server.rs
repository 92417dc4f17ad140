//! Forks workers or commands for the node, and reports how each ends.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use parhive_protocol::fork_server::{Fork, FromForkServer};
use parhive_protocol::node::WorkerReady;
use parhive_sys::descriptors::redirect_output;
use parhive_sys::poll::{self, Interest};
use parhive_sys::signal::{self, Signal};
use parhive_sys::{control_group, process};
use parhive_transport::claims::Claims;
use parhive_transport::{Link, Packet};

use crate::children::Children;
use crate::orders::Worker;
use crate::{client_link, threads};

/// Children are reaped this often even with no notification, since Octave's signal thread can win
/// the race for SIGCHLD.
const REAP_INTERVAL: Duration = Duration::from_secs(1);
/// What a shell exits with when it cannot run a command.
const CANNOT_RUN: i32 = 127;

/// Runs the fork server. Returns a worker in each forked child, and `None` in the server once the
/// node has gone.
pub fn serve_workers() -> io::Result<Option<Worker>> {
    serve()?.map(|order| become_worker(order.message, order.descriptors)).transpose()
}

/// Runs a fork server for shell commands. This process is small and has one thread, so it forks
/// faster than the node could.
pub fn serve_commands() -> io::Result<()> {
    let Some(Packet { message: fork, descriptors, .. }) = serve()? else { return Ok(()) };
    for output in &descriptors {
        redirect_output(output, output)?;
    }
    let text = OsStr::from_bytes;
    let mut words = fork.command.iter().map(|word| text(word));
    let program = words.next().unwrap_or_default();
    let variables =
        fork.variables.iter().map(|variable| (text(&variable.name), text(&variable.value)));
    let cause =
        Command::new(program).args(words).envs(variables).current_dir(text(&fork.folder)).exec();
    eprintln!(
        "parhive: '{}' cannot be run on this node: {cause}. Give its full path, or send it along \
         with --attach. For a line of shell code, use: sh -c '...'",
        program.display()
    );
    process::exit_at_once(CANNOT_RUN)
}

/// Returns the node's order in each forked child, and `None` in the server once the node has gone.
fn serve() -> io::Result<Option<Packet<Fork>>> {
    let mut node = Link::from_parent()?;
    let mut children = Children::new()?;
    loop {
        let sources = [(node.as_fd(), Interest::Read), (children.exits.as_fd(), Interest::Read)];
        let [has_order, _] = poll::wait_through_signals(sources, Some(REAP_INTERVAL))?;
        for ended in children.reap() {
            // If the node has gone, the next read says so.
            node.send(&FromForkServer::Ended(ended).sealed()).ok();
        }
        if !has_order {
            continue;
        }
        let Some(packet) = node.receive::<Fork>()? else {
            return children.end_all().map(|()| None);
        };
        let Some(child) = children.fork(packet.message.owns_descendants)? else {
            if let group @ [_, ..] = &packet.message.control_group[..] {
                // If this fails, the node still watches the memory.
                control_group::join(OsStr::from_bytes(group).as_ref()).ok();
            }
            return Ok(Some(packet));
        };
        let ready =
            WorkerReady { worker: child, slot: packet.message.slot, ..WorkerReady::default() };
        node.send(&FromForkServer::Forked(ready).sealed()).ok();
    }
}

fn become_worker(fork: Fork, mut descriptors: Vec<OwnedFd>) -> io::Result<Worker> {
    let mailbox = if descriptors.len() > 4 { descriptors.pop() } else { None };
    let [socket, claims, stdout, stderr]: [OwnedFd; 4] =
        descriptors.try_into().map_err(|_| io::Error::other("too many files are open"))?;
    redirect_output(stdout, stderr)?;
    // Octave's handlers would save a workspace file, or hide the signal behind an exit status.
    [Signal::HangUp, Signal::Quit, Signal::Terminate].into_iter().for_each(signal::restore_default);
    threads::set_count(fork.threads);
    client_link::open(socket)?;
    Ok(Worker::new(Claims::open(&File::from(claims))?, fork, mailbox))
}
