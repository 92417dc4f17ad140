//! The sockets through which the workers on one node send each other spmd messages.
//!
//! A mailbox is a pair of datagram sockets with no address, so nothing on disk is needed and no
//! other process can reach it. Its worker has one end. The node has the other, and passes copies of
//! it to senders. A sender asks through its own mailbox, with the number that it wants and a socket
//! for the answer.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};

use crate::{Link, Packet, Payload, is_hang_up};

/// The number of the node's own mailbox, for messages to other nodes.
pub const FORWARDER_MAILBOX: u32 = u32::MAX;

fn node_gone() -> io::Error {
    io::Error::other("this worker's node has closed its mailboxes")
}

/// Gets the sending end of mailbox `number`. Fails with `NotFound` until its worker has started.
pub fn request_mailbox(own: &Link, number: u32) -> io::Result<Link> {
    let (ours, theirs) = Link::socket_pair()?;
    own.send_with(&number, &Payload::default(), &[theirs.as_fd()])
        .map_err(|cause| if is_hang_up(&cause) { node_gone() } else { cause })?;
    drop(theirs);
    let mut answer = Link::from(ours).receive::<bool>()?.ok_or_else(node_gone)?;
    match answer.descriptors.pop() {
        Some(socket) => Ok(socket.into()),
        // The kernel drops a descriptor for which this process has no room.
        None if answer.message => Err(io::Error::other("too many files are open")),
        None => Err(ErrorKind::NotFound.into()),
    }
}

/// Answers a [`request_mailbox`] with the node's end of the mailbox, if there is one.
pub fn grant_mailbox(request: Packet<u32>, mailbox: Option<&Link>) -> io::Result<()> {
    let Some(asker) = request.descriptors.into_iter().next().map(Link::from) else { return Ok(()) };
    let passed: Vec<_> = mailbox.iter().map(|it| it.as_fd()).collect();
    asker.send_with(&mailbox.is_some(), &Payload::default(), &passed)
}

/// Returns the node's end and the worker's end.
pub fn new_mailbox() -> io::Result<(Link, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixDatagram::pair()?;
    Ok((OwnedFd::from(ours).into(), theirs.into()))
}
