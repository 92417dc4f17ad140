//! The connections that have shown no token yet. They may take only half of a service's open files:
//! after that, each new one evicts the oldest.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use parhive_sys::limits;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::{Acceptor, Channel, Credential};

pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_UNAUTHENTICATED: u64 = 4096;

fn open_files() -> u64 {
    limits::open_files().unwrap_or(u64::MAX)
}

/// The most authenticated connections that a service may have. It needs some files for itself.
pub fn max_connections() -> usize {
    (open_files() / 5 * 2).min(20_000) as usize
}

pub struct UnauthenticatedConnections {
    /// The oldest first. Dropping a sender ends its handshake.
    waiting: VecDeque<oneshot::Sender<()>>,
    capacity: usize,
}

impl Default for UnauthenticatedConnections {
    fn default() -> Self {
        Self {
            waiting: VecDeque::new(),
            capacity: (open_files() / 2).min(MAX_UNAUTHENTICATED) as usize,
        }
    }
}

impl UnauthenticatedConnections {
    /// Runs the TLS handshake, and reads the peer's credential.
    pub fn handshake(
        &mut self,
        acceptor: Acceptor,
        socket: TcpStream,
    ) -> impl Future<Output = io::Result<(Channel, Credential)>> + use<> {
        self.waiting.retain(|sender| !sender.is_closed());
        if self.waiting.len() >= self.capacity {
            self.waiting.pop_front();
        }
        let (sender, evicted) = oneshot::channel();
        self.waiting.push_back(sender);
        async move {
            tokio::select! {
                accepted = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)) => accepted?,
                _ = evicted => Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
    }
}
