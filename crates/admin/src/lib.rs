//! The Admin Center's server. It is one more client of a cluster, in its user's own process, so it
//! works with every back end and can do only what that user may.

mod api;
mod center;
mod checks;
mod connections;
mod guard;
mod history;
mod http;
mod ledger;
mod page;
mod problems;
mod sample;
mod timeline;
mod warnings;
mod watch;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use center::Center;
use parhive_core::{Context, ErrorId, Result, lock};
use parhive_interp::host::Installation;

/// How long a server in the background, or its watch on another cluster, lasts with no request.
const LONGEST_UNUSED: Duration = Duration::from_secs(3600);
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Config {
    /// The profile of the requests that name none.
    pub cluster: String,
    /// In place of that profile's own.
    pub storage: Option<PathBuf>,
    pub installation: Installation,
    pub port: u16,
    /// Besides loopback's names, those that a request's `Host` may have.
    pub hosts: Vec<String>,
    pub ends_unused: bool,
}

pub struct Server {
    socket: TcpListener,
    port: u16,
    center: Arc<Center>,
}

impl Server {
    pub fn open(config: Config) -> Result<Self> {
        let listen = || {
            let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, config.port))?;
            socket.set_nonblocking(true)?;
            socket.local_addr().map(|address| (address.port(), socket))
        };
        let what = format!("port {} cannot be used", config.port);
        let (port, socket) =
            listen().context(ErrorId::AdminCannotListen, what, "Choose another --port.")?;
        let center = Arc::new(Center::new(config));
        // Its charts begin now.
        center.own_watch(&center.config.cluster)?;
        Ok(Self { socket, port, center })
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// It signs its holder in. A browser sends no fragment, so the token reaches no proxy's log.
    pub fn url(&self) -> String {
        format!("{}/#token={}", self.origin(), self.center.token)
    }

    /// One in the background also ends once it `is_forgotten`, or parhive is removed or replaced.
    pub async fn run(self, is_forgotten: impl Fn() -> bool) -> Result<()> {
        let serve = async {
            let socket = tokio::net::TcpListener::from_std(self.socket)?;
            connections::serve(socket, http::router(self.center.clone())).await
        };
        let is_outdated = || std::env::current_exe().is_ok_and(|file| !file.exists());
        let is_needless = || self.center.is_unused() || is_outdated() || is_forgotten();
        let outlive = async {
            while !(self.center.config.ends_unused && is_needless()) {
                tokio::time::sleep(LOOK_EVERY).await;
                self.center.drop_unused_watches();
            }
        };
        tokio::select! {
            failed = serve => failed.context(ErrorId::AdminCannotListen, "the socket failed", "Start it again."),
            () = outlive => Ok(()),
        }
    }
}
