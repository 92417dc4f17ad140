//! `parhive serve-storage`, which answers a client's requests at the far end of ssh.

use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;

use parhive_config::{machine, site};
use parhive_core::model::SchedulerConfig;
use parhive_core::{Error, Result, lock};
use parhive_interp::host::{Host, Installation};
use parhive_protocol::cluster::{Reply, Request};
use parhive_protocol::ssh::{GREETING, SshReply, SshRequest};
use parhive_transport::{Payload, read_ssh_frame, write_ssh_frame};

use crate::backend::Backend;
use crate::folder_backend::FolderBackend;

/// Keeps warnings for the next answer.
struct WarningBuffer(Mutex<Vec<Error>>);

static WARNINGS: WarningBuffer = WarningBuffer(Mutex::new(Vec::new()));

impl Host for WarningBuffer {
    fn interrupted(&self) -> bool {
        false
    }

    fn print(&self, _: bool, text: &[u8]) {
        io::stderr().write_all(text).ok();
    }

    fn warn(&self, warning: Error) {
        lock(&self.0).push(warning);
    }
}

fn answer(
    folders: &mut FolderBackend,
    request: Request,
    body: Payload,
) -> Result<(Reply, Payload)> {
    match request {
        Request::GetBlob(it) => Ok((Reply::default(), folders.get(it.job, &it.blob)?)),
        Request::PutBlob(it) => {
            let bytes = body.into_view().map_err(Payload::transfer_error)?;
            folders.put(it.job, &it.blob, &bytes).map(|()| Default::default())
        }
        request => Ok((folders.ask(request)?, Payload::default())),
    }
}

/// Answers the calls on standard input, until that ends. All are about one storage.
pub fn serve_storage(installation: Installation) -> io::Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    output.write_all(GREETING).and_then(|()| output.flush())?;
    let open = |site: &SchedulerConfig| {
        Ok(FolderBackend::new(site::storage(site)?, installation.clone(), &WARNINGS))
    };
    let (mut folders, user) = (None, machine::user_name());
    loop {
        let (SshRequest { site, request }, body) = match read_ssh_frame(&mut input) {
            Err(end) if end.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            call => call?,
        };
        let answered = match (folders.get_or_insert_with(|| open(&site)), request.body) {
            (Ok(folders), Some(request)) => answer(folders, request, body),
            (Ok(_), None) => Ok(Default::default()),
            (Err(error), _) => Err(Error::clone(error)),
        };
        let (reply, body) = answered.unwrap_or_else(|error| (error.into(), Payload::default()));
        let warnings = std::mem::take(&mut *lock(&WARNINGS.0));
        write_ssh_frame(
            &mut output,
            &SshReply { reply, warnings, user: user.clone() },
            &body.into_view()?,
        )?;
    }
}
