//! Where the manager listens, and the addresses that others reach it at.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};

use parhive_core::{Context, ErrorId, Result};
use parhive_sys::machine::host_name;

use crate::journal::Journal;
use crate::proto::Addresses;
use crate::{Config, DEFAULT_PORT};

fn with_port(address: &str, port: u16) -> String {
    match address.parse::<IpAddr>() {
        Ok(ip) => SocketAddr::new(ip, port).to_string(),
        Err(_) if address.contains(':') => address.into(),
        Err(_) => format!("{address}:{port}"),
    }
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}

/// The socket, and its addresses as other machines should try them.
pub fn listen(config: &Config, journal: &Journal) -> Result<(TcpListener, Vec<String>)> {
    let last: Addresses = journal.fact("addresses")?.unwrap_or_default();
    let last_port = last.listen.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    // In `:PORT`, the host stays as it was.
    let last_host =
        last_port.map_or(Ipv4Addr::LOCALHOST.to_string(), |_| host_of(&last.listen).into());
    let with_host = |it: &String| if it.starts_with(':') { last_host + it } else { it.clone() };
    let wanted = match (&config.listen.as_ref().map(with_host), last_port) {
        // Profiles and nodes know the port that it was given before.
        (Some(any), Some(port)) if any.ends_with(":0") => format!("{}:{port}", host_of(any)),
        (Some(address), _) => with_port(address, last_port.unwrap_or(DEFAULT_PORT)),
        (None, Some(_)) => last.listen,
        (None, None) => with_port(&Ipv4Addr::LOCALHOST.to_string(), DEFAULT_PORT),
    };
    let bind = || {
        let socket = TcpListener::bind(&wanted)?;
        socket.set_nonblocking(true)?;
        socket.local_addr().map(|bound| (socket, bound))
    };
    let (id, advice) = match config.private {
        Some(_) => (
            ErrorId::AllocationCannotListen,
            "Give the cluster's PoolAddress a free port, or none.",
        ),
        None => (
            ErrorId::ManagerCannotListen,
            "Give --listen an address of this machine and a free port, as in 0.0.0.0:27351.",
        ),
    };
    let (socket, bound) =
        bind().context(id, format_args!("the job manager cannot listen on {wanted}"), advice)?;
    let given = config.advertise.iter().map(|address| with_port(address, bound.port()));
    let advertised = if config.advertise.is_empty() { last.advertised } else { given.collect() };
    let listen = format!("{}:{}", host_of(&wanted), bound.port());
    let mut addresses = advertised.clone();
    journal.set_fact("addresses", &Addresses { listen: listen.clone(), advertised })?;

    let own = match bound.ip().is_unspecified() {
        true => every_address(bound),
        false => vec![listen, bound.to_string()],
    };
    for address in own {
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    Ok((socket, addresses))
}

/// The host's name comes first, and loopback last.
fn every_address(bound: SocketAddr) -> Vec<String> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let usable = interfaces.iter().filter(|interface| !interface.is_link_local());
    let mut ips: Vec<_> = usable
        .map(|interface| interface.ip())
        .filter(|ip| ip.is_ipv4() || bound.is_ipv6())
        .collect();
    ips.sort_by_key(IpAddr::is_loopback);
    let numbers = ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port()).to_string());
    [format!("{}:{}", host_name(), bound.port())].into_iter().chain(numbers).collect()
}
