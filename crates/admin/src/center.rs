//! Who may look, and the clusters that they look at.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use parhive_config::profiles::{self, Description, Kind};
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_jobs::Cluster;
use parhive_protocol::{Access, hex, random_bytes};

use crate::checks::Checks;
use crate::warnings::Collector;
use crate::watch::Watch;
use crate::{Config, LONGEST_UNUSED, lock};

const MOST_WATCHES: usize = 64;

pub struct Center {
    pub config: Config,
    pub token: String,
    pub checks: Checks,
    /// By profile, and by a guest's tokens. Each has when it was last used.
    watches: Mutex<BTreeMap<WatchKey, (Arc<Watch>, Instant)>>,
    used: Mutex<Instant>,
}

type WatchKey = (String, Vec<Vec<u8>>);

pub enum Visitor {
    /// Has the token of this server, and so all that its user has.
    Owner,
    /// Has a ticket of its job manager, and so only that ticket's role there.
    Guest(Arc<Watch>),
}

pub fn unauthorized() -> Error {
    let message = "this request has no valid token. Get a fresh address with 'parhive admin', or send \
                   a ticket of the job manager as 'Authorization: Bearer TICKET'.";
    Error::new(ErrorId::AdminBadToken, message)
}

impl Center {
    pub fn new(config: Config) -> Self {
        let (token, used) = (hex(&random_bytes::<24>()), Instant::now().into());
        Self { config, token, checks: Checks::default(), watches: Mutex::default(), used }
    }

    pub fn admit(&self, token: &str) -> Result<Visitor> {
        // Hashes compare in constant time.
        let is_own = blake3::hash(token.as_bytes()) == blake3::hash(self.token.as_bytes());
        let visitor =
            if is_own { Visitor::Owner } else { Visitor::Guest(self.guests_watch(token)?) };
        *lock(&self.used) = Instant::now();
        Ok(visitor)
    }

    /// Only the ticket's token is used: the server calls no address that a request names.
    fn guests_watch(&self, ticket: &str) -> Result<Arc<Watch>> {
        let ticket = Access::from_ticket(ticket).map_err(|_| unauthorized())?;
        let name = self.config.cluster.clone();
        let key = (name.clone(), ticket.tokens.clone());
        let connect = move || match profiles::describe(Some(&name))? {
            Description { kind: Kind::Manager(manager), .. }
                if manager.fingerprint == ticket.fingerprint =>
            {
                Ok(Cluster::manager(
                    Access { tokens: ticket.tokens.clone(), ..manager },
                    &Collector,
                ))
            }
            _ => Err(unauthorized()),
        };
        let watch = match self.known_watch(&key) {
            Some(watch) => watch,
            None => connect()?.account().and_then(|_| self.add_watch(key, connect))?,
        };
        // Its token may have been revoked since.
        match watch.sample() {
            Err(error) if error.is(ErrorId::ManagerBadToken) => Err(error),
            _ => Ok(watch),
        }
    }

    pub fn own_watch(&self, profile: &str) -> Result<Arc<Watch>> {
        let name = profiles::describe(Some(profile))?.name;
        let storage = self.config.storage.clone().filter(|_| name == self.config.cluster);
        let (key, installation) = ((name.clone(), Vec::new()), self.config.installation.clone());
        let connect = move || {
            let profile = profiles::describe(Some(&name))?.stored_in(storage.as_deref())?;
            Cluster::of_profile(profile, installation.clone(), &Collector)
        };
        self.known_watch(&key)
            .map_or_else(|| connect().and_then(|_| self.add_watch(key, connect)), Ok)
    }

    fn known_watch(&self, key: &WatchKey) -> Option<Arc<Watch>> {
        let mut watches = lock(&self.watches);
        let (watch, used) = watches.get_mut(key)?;
        *used = Instant::now();
        Some(watch.clone())
    }

    fn add_watch(
        &self,
        key: WatchKey,
        connect: impl Fn() -> Result<Cluster> + Send + Sync + 'static,
    ) -> Result<Arc<Watch>> {
        let mut watches = lock(&self.watches);
        if watches.len() >= MOST_WATCHES {
            fail!(
                ErrorId::AdminBusy,
                "this Admin Center serves {MOST_WATCHES} clusters and tickets already. Start your own."
            );
        }
        let profile = key.0.clone();
        let start = || (Watch::start(profile, Box::new(connect)), Instant::now());
        Ok(watches.entry(key).or_insert_with(start).0.clone())
    }

    /// After that profile has changed.
    pub fn reconnect(&self, profile: &str) {
        self.known_watch(&(profile.into(), Vec::new())).inspect(|watch| watch.reconnect());
    }

    pub fn is_unused(&self) -> bool {
        lock(&self.used).elapsed() > LONGEST_UNUSED
    }

    pub fn drop_unused_watches(&self) {
        let is_main = |(name, tokens): &WatchKey| *name == self.config.cluster && tokens.is_empty();
        lock(&self.watches)
            .retain(|key, (_, used)| is_main(key) || used.elapsed() < LONGEST_UNUSED);
    }
}
