//! Any user of this machine can connect, so silent connections must not use up the server's files.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// After that, each new one turns out the oldest.
const MAX_CONNECTIONS: usize = 256;
/// For the head of each request. It outlasts the pause between two of Prometheus's.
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
            // It closes its socket now.
            tokio::task::yield_now().await;
        }
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        let service = TowerToHyperService::new(router.clone());
        open.push_back(tokio::spawn(builder.serve_connection(TokioIo::new(socket), service)));
    }
}
