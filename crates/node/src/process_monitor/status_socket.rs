//! Lets other terminals see the workers of this user's local pools and jobs. Each of their nodes
//! has a socket in the user's own folder, and answers a connection with its findings.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::Result;
use parhive_core::model::WorkerSample;
use parhive_protocol::membership::NodeReport;
use parhive_store::files;
use parhive_sys::socket::short_path;
use prost::Message;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::time::timeout;

use crate::local::own_folder;

const PREFIX: &str = "lookout-";
const TIMEOUT: Duration = Duration::from_secs(2);
/// How often the node checks that no cleaner of temporary files has removed its socket.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The socket lasts as long as the returned value. If it cannot be made, work goes on without it.
pub fn open(title: String) -> Option<Rc<TempPath>> {
    listen(async move || super::findings(title.clone()))
}

/// As [`open`], for a pool whose workers may be anywhere.
pub fn open_for_pool(
    place: &str,
    workers: impl AsyncFn() -> Vec<WorkerSample> + 'static,
) -> Option<Rc<TempPath>> {
    let node = format!("{place} pool of process {}", std::os::unix::process::parent_id());
    let pool = std::process::id();
    listen(async move || NodeReport {
        node: node.clone(),
        pool,
        workers: workers().await,
        ..NodeReport::default()
    })
}

fn bind(name: &str) -> Option<UnixListener> {
    let folder = own_folder().ok()?;
    // Name the socket only once it listens, or a reader would remove it as stale.
    let draft = format!("new-{name}");
    let socket = UnixListener::bind(short_path(&File::open(&folder).ok()?, &draft)).ok()?;
    fs::rename(folder.join(draft), folder.join(name)).ok().map(|()| socket)
}

fn listen(findings_of: impl AsyncFn() -> NodeReport + 'static) -> Option<Rc<TempPath>> {
    let name = format!("{PREFIX}{}", parhive_protocol::hex(&parhive_protocol::random_bytes::<8>()));
    let path = Rc::new(TempPath::try_from_path(own_folder().ok()?.join(&name)).ok()?);
    let (mut socket, wanted) = (bind(&name)?, Rc::downgrade(&path));
    tokio::task::spawn_local(async move {
        while let Some(is_in_place) = wanted.upgrade().map(|path| path.exists()) {
            if !is_in_place {
                socket = bind(&name).unwrap_or(socket);
            }
            if let Ok(accepted) = timeout(CHECK_INTERVAL, socket.accept()).await {
                let Ok((mut caller, _)) = accepted else { return };
                let findings = findings_of().await;
                timeout(TIMEOUT, caller.write_all(&findings.encode_to_vec())).await.ok();
            }
        }
    });
    Some(path)
}

/// The findings of all this user's local nodes. In each, `node` names the pool or job.
pub fn local_findings() -> Result<Vec<NodeReport>> {
    let path = own_folder()?;
    let folder = File::open(&path).map_err(|cause| files::failure(&path, cause))?;
    let ask = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|it| it.starts_with(PREFIX))?;
        let connected = UnixStream::connect(short_path(&folder, name));
        if connected.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused) {
            fs::remove_file(entry.path()).ok();
        }
        let (mut socket, mut answer) = (connected.ok()?, Vec::new());
        socket
            .set_read_timeout(Some(TIMEOUT))
            .and_then(|()| socket.read_to_end(&mut answer))
            .ok()?;
        NodeReport::decode(&answer[..]).ok()
    };
    let mut all: Vec<_> =
        fs::read_dir(&path).into_iter().flatten().flatten().filter_map(ask).collect();
    // A scheduler may have put a pool's node on this very machine.
    let pooled = all.iter().filter(|it| it.pool != 0).flat_map(|it| &it.workers);
    let pooled: BTreeSet<_> = pooled.map(|it| (it.node.clone(), it.process_id)).collect();
    for node in all.iter_mut().filter(|it| it.pool == 0) {
        node.workers.retain(|it| !pooled.contains(&(it.node.clone(), it.process_id)));
    }
    all.sort_by(|a, b| a.node.cmp(&b.node));
    Ok(all)
}
