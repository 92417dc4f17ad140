//! A [`Link`] for a process that runs tokio on one thread.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use parhive_sys::socket;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::{Link, Packet, Payload};

pub struct AsyncLink {
    /// A copy of the link's socket, through which tokio reports readiness.
    readiness: AsyncFd<OwnedFd>,
    link: RefCell<Link>,
}

impl AsyncLink {
    pub fn new(link: Link) -> io::Result<Self> {
        let own = link.as_fd().try_clone_to_owned()?;
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces it.
        let readiness = unsafe {
            AsyncFd::register_with_interest(own, Interest::READABLE | Interest::WRITABLE)
        }?;
        Ok(Self { readiness, link: link.into() })
    }

    /// `None` once the peer has gone.
    pub async fn receive(&self) -> io::Result<Option<Packet<Vec<u8>>>> {
        self.readiness.async_io(Interest::READABLE, |_| self.try_receive()).await
    }

    pub fn try_receive(&self) -> io::Result<Option<Packet<Vec<u8>>>> {
        self.link.borrow_mut().try_receive_encoded()
    }

    pub async fn send(
        &self,
        message: &[u8],
        payload: &Payload,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let send = |_: &_| self.link.borrow().try_send(message, payload, descriptors);
        self.readiness.async_io(Interest::WRITABLE, send).await
    }

    /// Closes the link. What has arrived can still be read; after that, each side finds the other
    /// gone.
    pub fn hang_up(&self) {
        socket::shut_down(&self.readiness);
    }
}
