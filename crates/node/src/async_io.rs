//! Lets async code wait on blocking links and pipes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use parhive_transport::{Link, Packet};
use prost::Message;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Holds a duplicate of the descriptor, so the source stays open as long as this lives.
pub type Readiness = AsyncFd<OwnedFd>;

pub fn watch(source: impl AsFd) -> io::Result<Readiness> {
    let own = source.as_fd().try_clone_to_owned()?;
    // SAFETY: the watch owns the descriptor, and nothing replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(own, Interest::READABLE) }?)
}

/// `None` once the peer has gone.
pub async fn receive<M: Message + Default>(
    link: &mut Link,
    watch: &Readiness,
) -> io::Result<Option<Packet<M>>> {
    watch.async_io(Interest::READABLE, |_| link.try_receive()).await
}
