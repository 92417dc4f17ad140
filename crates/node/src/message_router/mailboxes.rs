//! Holds the node's end of each mailbox. It lends those to workers, and delivers letters from afar.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::rc::{Rc, Weak};

use parhive_transport::{AsyncLink, Link, Payload, grant_mailbox, is_hang_up, new_mailbox};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, spawn_local};

use crate::async_io::{Watch, receive, watch};

#[derive(Default)]
pub struct Postman {
    mailboxes: RefCell<BTreeMap<u32, Mailbox>>,
    added: Notify,
}

struct Mailbox {
    link: Link,
    /// Answers its worker's requests for other mailboxes.
    server: JoinHandle<io::Result<()>>,
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.server.abort();
        // Those who have borrowed it find it closed, and ask again.
        parhive_sys::socket::shut_down(&self.link);
    }
}

async fn serve(postman: Weak<Postman>, mut link: Link, watched: Watch) -> io::Result<()> {
    while let Some(request) = receive::<u32>(&mut link, &watched).await?
        && let Some(postman) = postman.upgrade()
    {
        let mailboxes = postman.mailboxes.borrow();
        let wanted = mailboxes.get(&request.message).map(|it| &it.link);
        // If this fails, the worker finds the socket for the answer closed.
        grant_mailbox(request, wanted).ok();
    }
    Ok(())
}

impl Postman {
    /// Returns the worker's end. It takes the place of an earlier mailbox of that number.
    pub fn add(self: &Rc<Self>, number: u32) -> io::Result<OwnedFd> {
        let (link, theirs) = new_mailbox()?;
        let (reader, watched) = (link.as_fd().try_clone_to_owned()?.into(), watch(&link)?);
        let server = spawn_local(serve(Rc::downgrade(self), reader, watched));
        self.mailboxes.borrow_mut().insert(number, Mailbox { link, server });
        self.added.notify_waiters();
        Ok(theirs)
    }

    /// A letter for a worker that has died is dropped, since its block is over.
    pub async fn deliver(&self, number: u32, letter: &[u8], payload: &Payload) -> io::Result<()> {
        while !self.mailboxes.borrow().contains_key(&number) {
            self.added.notified().await;
        }
        let sent = self.mailboxes.borrow()[&number].link.try_send(letter, payload, &[]);
        let sent = match sent {
            // A lasting watch for room would wake the node at each letter that the worker takes.
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                let socket = self.mailboxes.borrow()[&number].link.as_fd().try_clone_to_owned()?;
                AsyncLink::new(socket.into())?.send(letter, payload, &[]).await
            }
            sent => sent,
        };
        sent.or_else(|cause| if is_hang_up(&cause) { Ok(()) } else { Err(cause) })
    }
}
