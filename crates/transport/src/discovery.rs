//! Announces and finds job managers by multicast DNS. Finding one grants no access.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use mdns_sd::{ServiceDaemon, ServiceEvent, ServiceInfo};
use parhive_core::{Context, ErrorId, Result, fail};
use parhive_protocol::{Access, hex};

const SERVICE: &str = "_parhive._tcp.local.";
/// Responders may delay an answer, and a query is repeated after a second.
const SEARCH_TIME: Duration = Duration::from_millis(1500);
const ADVICE: &str = "Set PARHIVE_DISCOVERY=off to do without.";

fn is_on() -> Result<bool> {
    match std::env::var("PARHIVE_DISCOVERY").unwrap_or_default().trim().to_lowercase().as_str() {
        "off" | "0" | "false" | "no" => Ok(false),
        "" | "on" | "1" | "true" | "yes" => Ok(true),
        other => {
            fail!(ErrorId::DiscoverySetting, "PARHIVE_DISCOVERY is '{other}'. Set it to on or off.")
        }
    }
}

/// The job manager is announced until this is dropped.
pub struct Announcement {
    daemon: ServiceDaemon,
    name: String,
}

/// A manager that only its own machine can reach is not announced.
pub fn announce(access: &Access, host: &str, bound: SocketAddr) -> Result<Option<Announcement>> {
    if bound.ip().is_loopback() || !is_on()? {
        return Ok(None);
    }
    let fingerprint = hex(&access.fingerprint);
    // The name of a manager or a host may be neither unique nor a valid DNS label.
    let label = format!("parhive-{fingerprint:.16}");
    let properties =
        [("name", access.name.as_str()), ("host", host), ("fingerprint", &fingerprint)];
    let start = || {
        let own: &[IpAddr] = if bound.ip().is_unspecified() { &[] } else { &[bound.ip()] };
        let target = format!("{label}.local.");
        let info = ServiceInfo::new(SERVICE, &label, &target, own, bound.port(), &properties[..])?;
        let info = if own.is_empty() { info.enable_addr_auto() } else { info };
        let (daemon, name) = (ServiceDaemon::new()?, info.get_fullname().into());
        daemon.register(info)?;
        Ok::<_, mdns_sd::Error>(Some(Announcement { daemon, name }))
    };
    start().context(ErrorId::DiscoveryFailed, "the job manager cannot be announced", ADVICE)
}

impl Drop for Announcement {
    fn drop(&mut self) {
        if let Ok(done) = self.daemon.unregister(&self.name) {
            done.recv_timeout(Duration::from_secs(1)).ok();
        }
        self.daemon.shutdown().ok();
    }
}

/// The job managers that answer, each with no token. The first address of each uses its host's
/// name.
pub fn search(should_stop: impl Fn() -> bool) -> Result<Vec<Access>> {
    if !is_on()? {
        return Ok(Vec::new());
    }
    let what = "the network cannot be searched for job managers";
    let daemon = ServiceDaemon::new().context(ErrorId::DiscoveryFailed, what, ADVICE)?;
    let events = daemon.browse(SERVICE).context(ErrorId::DiscoveryFailed, what, ADVICE)?;
    let (deadline, mut found) = (Instant::now() + SEARCH_TIME, BTreeMap::new());
    while Instant::now() < deadline && !should_stop() {
        if let Ok(ServiceEvent::ServiceResolved(service)) =
            events.recv_timeout(Duration::from_millis(20))
            && let [Some(name), Some(host), Some(fingerprint)] =
                ["name", "host", "fingerprint"].map(|key| service.get_property_val_str(key))
            && let Ok(fingerprint) = blake3::Hash::from_hex(fingerprint)
        {
            let numbers =
                service.addresses.iter().map(|ip| SocketAddr::new(ip.to_ip_addr(), service.port));
            let addresses = [format!("{host}:{}", service.port)].into_iter();
            let addresses = addresses.chain(numbers.map(|address| address.to_string())).collect();
            let (name, fingerprint) = (name.into(), fingerprint.as_bytes().into());
            found.insert(
                service.fullname.clone(),
                Access { name, addresses, fingerprint, ..Access::default() },
            );
        }
    }
    daemon.shutdown().ok();
    Ok(found.into_values().collect())
}
