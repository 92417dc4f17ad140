//! The back end that is a job manager. A request outlives a short absence of the manager, and
//! takes effect once.

use std::time::{Duration, Instant};

use parhive_core::model::{Blob, JobId};
use parhive_core::{Context, Error, ErrorId, Result};
use parhive_interp::host::{Host, INTERRUPT_POLL_INTERVAL};
use parhive_protocol::cluster::{ManagerRequest, Reply, Request};
use parhive_protocol::{Access, Role};
use parhive_sys::signal::without_signals;
use parhive_transport::{Backoff, Connection, Payload};
use tokio::runtime::Runtime;

use crate::backend::{Backend, pause};

/// For a manager that was there before, as when it restarts.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct ManagerBackend {
    access: Access,
    host: &'static dyn Host,
    connection: Option<Connection>,
    runtime: Option<Runtime>,
    was_reached: bool,
}

impl Drop for ManagerBackend {
    fn drop(&mut self) {
        // A search for a host's address may still be running.
        self.connection = None;
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl ManagerBackend {
    pub fn new(access: Access, host: &'static dyn Host) -> Self {
        Self { access, host, connection: None, runtime: None, was_reached: false }
    }

    fn try_once<T>(&mut self, step: &impl AsyncFn(&mut Connection) -> Result<T>) -> Result<T> {
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(
                tokio::runtime::Builder::new_current_thread()
                    .enable_io()
                    .enable_time()
                    .build()
                    .context(
                        ErrorId::System,
                        "the job manager cannot be called",
                        "Check the limit on open files (ulimit -n).",
                    )?,
            ),
        };
        let mut call = std::pin::pin!(async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => Connection::open(&self.access).await?,
            };
            self.was_reached = true;
            let outcome = step(&mut connection).await;
            let is_spent =
                |it: &Error| it.is(ErrorId::ManagerUnreachable) || it.is(ErrorId::ManagerBadToken);
            self.connection = (!outcome.as_ref().is_err_and(is_spent)).then_some(connection);
            outcome
        });
        loop {
            let slice = async { tokio::time::timeout(INTERRUPT_POLL_INTERVAL, &mut call).await };
            match without_signals(|| runtime.block_on(slice)) {
                _ if self.host.interrupted() => return Err(Error::interrupted()),
                Ok(outcome) => return outcome,
                Err(_) => {}
            }
        }
    }

    fn call<T>(&mut self, step: impl AsyncFn(&mut Connection) -> Result<T>) -> Result<T> {
        let (mut first_failure, mut backoff) = (None, Backoff::up_to(MAX_RETRY_DELAY));
        loop {
            match self.try_once(&step) {
                Err(error) if parhive_transport::is_transient(&error) && self.may_return() => {
                    let waited = first_failure.get_or_insert_with(Instant::now).elapsed();
                    // A task must go on through any absence of its manager.
                    if waited > RECONNECT_TIMEOUT && self.access.job == 0 {
                        return Err(error);
                    }
                    pause(self.host, waited.min(backoff.next_delay()))?;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Backend for ManagerBackend {
    fn ask(&mut self, request: Request) -> Result<Reply> {
        let ask = ManagerRequest::new(request);
        self.call(async |connection| connection.ask(&ask).await)
    }

    fn put(&mut self, job: JobId, blob: &Blob, bytes: &[u8]) -> Result<()> {
        self.call(async |connection| connection.put(job, blob, bytes).await)
    }

    fn get(&mut self, job: JobId, blob: &Blob) -> Result<Payload> {
        self.call(async |connection| connection.get(job, blob).await)
    }

    fn account(&mut self) -> Result<(Role, String)> {
        self.call(async |it| Ok((it.greeting.role(), it.greeting.user.clone())))
    }

    fn may_return(&self) -> bool {
        self.was_reached || self.access.job != 0
    }
}
