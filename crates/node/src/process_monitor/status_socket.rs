//! How other terminals see the workers of this user's local pools and jobs: each of their nodes has
//! a socket in the user's own folder, and answers a connection with its findings.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use parhive_core::Result;
use parhive_core::model::Vitals;
use parhive_protocol::membership::Findings;
use parhive_store::files;
use parhive_sys::socket::short_path;
use prost::Message;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::time::timeout;

use crate::local::own_folder;

const PREFIX: &str = "lookout-";
const PATIENCE: Duration = Duration::from_secs(2);
/// How often it makes sure that no cleaner of temporary files has removed its socket.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// The socket lasts as long as what is returned. Work goes on unseen if there can be none.
pub fn open(title: String) -> Option<Rc<TempPath>> {
    listen(async move || super::findings(title.clone()))
}

/// As [`open`], for a pool whose workers may be anywhere.
pub fn open_for_pool(
    place: &str,
    workers: impl AsyncFn() -> Vec<Vitals> + 'static,
) -> Option<Rc<TempPath>> {
    let node = format!("{place} pool of process {}", std::os::unix::process::parent_id());
    let pool = std::process::id();
    listen(async move || Findings {
        node: node.clone(),
        pool,
        workers: workers().await,
        ..Findings::default()
    })
}

fn bind(name: &str) -> Option<UnixListener> {
    let folder = own_folder().ok()?;
    // It gets its name only once it listens, or it would be taken for a dead one.
    let draft = format!("new-{name}");
    let socket = UnixListener::bind(short_path(&File::open(&folder).ok()?, &draft)).ok()?;
    fs::rename(folder.join(draft), folder.join(name)).ok().map(|()| socket)
}

fn listen(look: impl AsyncFn() -> Findings + 'static) -> Option<Rc<TempPath>> {
    let name = format!("{PREFIX}{}", parhive_protocol::hex(&parhive_protocol::random_bytes::<8>()));
    let path = Rc::new(TempPath::try_from_path(own_folder().ok()?.join(&name)).ok()?);
    let (mut socket, wanted) = (bind(&name)?, Rc::downgrade(&path));
    tokio::task::spawn_local(async move {
        while let Some(is_in_place) = wanted.upgrade().map(|path| path.exists()) {
            if !is_in_place {
                socket = bind(&name).unwrap_or(socket);
            }
            if let Ok(accepted) = timeout(CHECK_EVERY, socket.accept()).await {
                let Ok((mut caller, _)) = accepted else { return };
                let findings = look().await;
                timeout(PATIENCE, caller.write_all(&findings.encode_to_vec())).await.ok();
            }
        }
    });
    Some(path)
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
