//! How other terminals see the workers of this user's local pools and jobs: each of their nodes has
//! a socket in the user's own folder, and answers a connection with its findings.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use parhive_core::Result;
use parhive_core::model::Vitals;
use parhive_store::files;
use parhive_wire::message::membership::Findings;
use parhive_wire::short_path;
use prost::Message;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;

use crate::local::own_folder;

const PREFIX: &str = "lookout-";
const PATIENCE: Duration = Duration::from_secs(2);

/// The socket lasts as long as what is returned. Work goes on unseen if there can be none.
pub fn open(title: String) -> Option<TempPath> {
    listen(async move || super::findings(title.clone()))
}

/// As [`open`], for a pool whose workers may be anywhere.
pub fn open_for_pool(
    place: &str,
    workers: impl AsyncFn() -> Vec<Vitals> + 'static,
) -> Option<TempPath> {
    let node = format!("{place} pool of process {}", std::os::unix::process::parent_id());
    let pool = std::process::id();
    listen(async move || Findings {
        node: node.clone(),
        pool,
        workers: workers().await,
        ..Findings::default()
    })
}

fn listen(look: impl AsyncFn() -> Findings + 'static) -> Option<TempPath> {
    let name = format!("{PREFIX}{}", parhive_wire::hex(&parhive_wire::random_bytes::<8>()));
    let folder = own_folder().ok()?;
    // It gets its name only once it listens, or it would be taken for a dead one.
    let (draft, path) = (format!("new-{name}"), folder.join(name));
    let socket = UnixListener::bind(short_path(&File::open(&folder).ok()?, &draft)).ok()?;
    fs::rename(folder.join(draft), &path).ok()?;
    tokio::task::spawn_local(async move {
        while let Ok((mut caller, _)) = socket.accept().await {
            let findings = look().await;
            tokio::time::timeout(PATIENCE, caller.write_all(&findings.encode_to_vec())).await.ok();
        }
    });
    TempPath::try_from_path(path).ok()
}

/// Each one's `node` says whose workers they are.
pub fn local_findings() -> Result<Vec<Findings>> {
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
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| socket.read_to_end(&mut answer))
            .ok()?;
        Findings::decode(&answer[..]).ok()
    };
    let mut all: Vec<_> =
        fs::read_dir(&path).into_iter().flatten().flatten().filter_map(ask).collect();
    // A scheduler may have put a pool's node on this very machine.
    let pooled = all.iter().filter(|it| it.pool != 0).flat_map(|it| &it.workers);
    let pooled: BTreeSet<_> = pooled.map(|it| (it.node.clone(), it.process)).collect();
    for node in all.iter_mut().filter(|it| it.pool == 0) {
        node.workers.retain(|it| !pooled.contains(&(it.node.clone(), it.process)));
    }
    all.sort_by(|a, b| a.node.cmp(&b.node));
    Ok(all)
}
