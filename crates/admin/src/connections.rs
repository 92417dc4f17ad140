//! Accepts connections. Any user of this machine can connect, so idle connections are limited, to
//! keep them from using up the server's file descriptors.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Beyond this, each new connection closes the oldest.
const MAX_CONNECTIONS: usize = 256;
/// How long to wait for a request's head. It is longer than Prometheus's usual scrape interval.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);

pub async fn serve(listener: TcpListener, router: Router) -> io::Result<()> {
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        open.retain(|it| !it.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(JoinHandle::abort);
            // Let the aborted task close its socket.
            tokio::task::yield_now().await;
        }
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        let service = TowerToHyperService::new(router.clone());
        open.push_back(tokio::spawn(builder.serve_connection(TokioIo::new(socket), service)));
    }
}
