//! The state of one Octave process. It outlives `clear all`.

use std::sync::{Arc, Mutex, TryLockError};

use parhive_core::{Result, fail};

use crate::api::{LocalCluster, is_worker};
use crate::folders;
use crate::host::{Host, Installation};
use crate::interpreter::{Octave, octave};
use crate::pool::{Pool, PoolOptions};
use crate::settings::Settings;

static SESSION: Mutex<Option<Session>> = Mutex::new(None);

pub struct Session {
    pub(crate) host: &'static dyn Host,
    pub(crate) installation: &'static Installation,
    settings: Option<Settings>,
    pool: Option<Arc<Pool>>,
}

impl Session {
    pub fn with<T>(work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut session = match SESSION.try_lock() {
            Ok(session) => session,
            Err(TryLockError::Poisoned(session)) => session.into_inner(),
            Err(TryLockError::WouldBlock) => {
                fail!("busy", "parhive was called while it waits. Call it later.")
            }
        };
        let Octave { host, installation } = octave()?;
        work(session.get_or_insert(Self { host: *host, installation, settings: None, pool: None }))
    }

    /// Read at first use, so that a mistake in the file does not stop the package from loading.
    pub(crate) fn settings(&mut self) -> Result<&mut Settings> {
        let settings = match self.settings.take() {
            Some(settings) => settings,
            None => Settings::load(&folders::config()?.join("settings.toml"))?,
        };
        Ok(self.settings.insert(settings))
    }

    pub fn shows_progress(&mut self) -> Result<bool> {
        Ok(self.settings()?.progress_bar)
    }

    pub fn current_pool(&mut self) -> Option<Arc<Pool>> {
        self.pool.take_if(|pool| !pool.is_open());
        self.pool.clone()
    }

    /// The current pool, which starts now unless the settings forbid it.
    pub fn pool_or_start(&mut self) -> Result<Option<Arc<Pool>>> {
        if let Some(pool) = self.current_pool() {
            return Ok(Some(pool));
        } else if is_worker() || !self.settings()?.auto_create {
            return Ok(None);
        }
        let options = PoolOptions::new(self.settings()?.idle_minutes);
        self.open_pool(LocalCluster::unnamed(), None, options).map(Some)
    }

    pub(crate) fn open_pool(
        &mut self,
        cluster: Arc<LocalCluster>,
        wanted: Option<(usize, usize)>,
        options: PoolOptions,
    ) -> Result<Arc<Pool>> {
        if is_worker() {
            fail!("pool:onWorker", "a worker cannot open a pool. Open it on the client.");
        } else if let Some(open) = self.current_pool() {
            fail!(
                "pool:alreadyOpen",
                "a pool of {} workers is open already. Use it through gcp, or close it first with \
                 delete(gcp('nocreate')).",
                open.size
            );
        }
        let size = cluster.pool_size(wanted, self.settings()?.pool_size, self.host)?;
        let pool = Pool::start(self, cluster, size, options)?;
        Ok(self.pool.insert(pool).clone())
    }

    pub fn close_pool(&mut self) {
        self.pool.take().inspect(|pool| pool.close());
    }
}
