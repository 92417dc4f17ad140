//! The state that all requests share: authentication, and the monitors of the clusters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parhive_config::profiles::{self, ProfileDescription, ProfileKind};
use parhive_core::{Error, ErrorId, Result, fail, lock};
use parhive_jobs::Cluster;
use parhive_protocol::{Access, hex, random_bytes};

use crate::config::AdminConfig;
use crate::doctor_runs::DoctorRuns;
use crate::monitor::ClusterMonitor;
use crate::warnings::WarningCollector;

/// With no request for this long, a background server ends, and a monitor of another cluster or
/// ticket is dropped.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_MONITORS: usize = 64;

pub struct ServerState {
    pub config: AdminConfig,
    pub token: String,
    pub doctor_runs: DoctorRuns,
    /// Each monitor with the time of its last use, by profile and by a guest's tokens.
    monitors: Mutex<BTreeMap<MonitorKey, (Arc<ClusterMonitor>, Instant)>>,
    used: Mutex<Instant>,
}

type MonitorKey = (String, Vec<Vec<u8>>);

pub enum Principal {
    /// Has this server's token, and with it all the rights of the user who runs the server.
    Owner,
    /// Has a ticket of the server's job manager, and only that ticket's role there.
    Guest(Arc<ClusterMonitor>),
}

pub fn unauthorized() -> Error {
    let message = "this request has no valid token. Get a fresh address with 'parhive admin', or send \
                   a ticket of the job manager as 'Authorization: Bearer TICKET'.";
    Error::new(ErrorId::AdminBadToken, message)
}

impl ServerState {
    pub fn new(config: AdminConfig) -> Self {
        let (token, used) = (hex(&random_bytes::<24>()), Instant::now().into());
        Self { config, token, doctor_runs: DoctorRuns::default(), monitors: Mutex::default(), used }
    }

    pub fn authenticate(&self, token: &str) -> Result<Principal> {
        // Hashes compare in constant time.
        let is_own = blake3::hash(token.as_bytes()) == blake3::hash(self.token.as_bytes());
        let principal =
            if is_own { Principal::Owner } else { Principal::Guest(self.guest_monitor(token)?) };
        *lock(&self.used) = Instant::now();
        Ok(principal)
    }

    /// Only the ticket's token is used, so the server never connects to an address from a request.
    fn guest_monitor(&self, ticket: &str) -> Result<Arc<ClusterMonitor>> {
        let ticket = Access::from_ticket(ticket).map_err(|_| unauthorized())?;
        let name = self.config.cluster.clone();
        let key = (name.clone(), ticket.tokens.clone());
        let connect = move || match profiles::describe(Some(&name))? {
            ProfileDescription { kind: ProfileKind::Manager(manager), .. }
                if manager.fingerprint == ticket.fingerprint =>
            {
                Ok(Cluster::manager(
                    Access { tokens: ticket.tokens.clone(), ..manager },
                    &WarningCollector,
                ))
            }
            _ => Err(unauthorized()),
        };
        let monitor = match self.find_monitor(&key) {
            Some(monitor) => monitor,
            None => connect()?.account().and_then(|_| self.add_monitor(key, connect))?,
        };
        // The token may have been revoked since the monitor started.
        match monitor.sample() {
            Err(error) if error.is(ErrorId::ManagerBadToken) => Err(error),
            _ => Ok(monitor),
        }
    }

    pub fn owner_monitor(&self, profile: &str) -> Result<Arc<ClusterMonitor>> {
        let name = profiles::describe(Some(profile))?.name;
        let storage = self.config.storage.clone().filter(|_| name == self.config.cluster);
        let (key, installation) = ((name.clone(), Vec::new()), self.config.installation.clone());
        let connect = move || {
            let profile = profiles::describe(Some(&name))?.with_storage(storage.as_deref())?;
            Cluster::of_profile(profile, installation.clone(), &WarningCollector)
        };
        self.find_monitor(&key)
            .map_or_else(|| connect().and_then(|_| self.add_monitor(key, connect)), Ok)
    }

    fn find_monitor(&self, key: &MonitorKey) -> Option<Arc<ClusterMonitor>> {
        let mut monitors = lock(&self.monitors);
        let (monitor, used) = monitors.get_mut(key)?;
        *used = Instant::now();
        Some(monitor.clone())
    }

    fn add_monitor(
        &self,
        key: MonitorKey,
        connect: impl Fn() -> Result<Cluster> + Send + Sync + 'static,
    ) -> Result<Arc<ClusterMonitor>> {
        let mut monitors = lock(&self.monitors);
        if monitors.len() >= MAX_MONITORS {
            fail!(
                ErrorId::AdminBusy,
                "this Admin Center serves {MAX_MONITORS} clusters and tickets already. Start your own."
            );
        }
        let profile = key.0.clone();
        let start = || (ClusterMonitor::start(profile, Box::new(connect)), Instant::now());
        Ok(monitors.entry(key).or_insert_with(start).0.clone())
    }

    /// Call this after `profile` has changed.
    pub fn reconnect(&self, profile: &str) {
        self.find_monitor(&(profile.into(), Vec::new())).inspect(|monitor| monitor.reconnect());
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.used).elapsed() > IDLE_TIMEOUT
    }

    pub fn drop_idle_monitors(&self) {
        let is_main =
            |(name, tokens): &MonitorKey| *name == self.config.cluster && tokens.is_empty();
        lock(&self.monitors).retain(|key, (_, used)| is_main(key) || used.elapsed() < IDLE_TIMEOUT);
    }
}
