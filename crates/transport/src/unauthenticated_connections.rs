//! The connections that have shown no token yet. They may take only half of a service's open
//! files: after that, each new one turns out the oldest.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use parhive_sys::limits;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::{Acceptor, Channel, Credential};

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const MOST: u64 = 4096;

fn open_files() -> u64 {
    limits::open_files().unwrap_or(u64::MAX)
}

/// Of those that have shown a token. The service needs some files for itself.
pub fn most_connections() -> usize {
    (open_files() / 5 * 2).min(20_000) as usize
}

pub struct Strangers {
    /// Dropping one ends its handshake.
    waiting: VecDeque<oneshot::Sender<()>>,
    most: usize,
}

impl Default for Strangers {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), most: (open_files() / 2).min(MOST) as usize }
    }
}

impl Strangers {
    pub fn greet(
        &mut self,
        acceptor: Acceptor,
        socket: TcpStream,
    ) -> impl Future<Output = io::Result<(Channel, Credential)>> + use<> {
        self.waiting.retain(|stranger| !stranger.is_closed());
        if self.waiting.len() >= self.most {
            self.waiting.pop_front();
        }
        let (place, turned_out) = oneshot::channel();
        self.waiting.push_back(place);
        async move {
            tokio::select! {
                greeted = timeout(HANDSHAKE_TIME, acceptor.accept(socket)) => greeted?,
                _ = turned_out => Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
    }
}
