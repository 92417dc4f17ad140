//! `pctconfig`: where the nodes of a scheduler's pool reach this client, if `PoolAddress` does not say.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

use parhive_config::profiles::split_address;
use parhive_core::{Error, ErrorId, Result, fail, lock};
use parhive_interp::interpreter::octave;
use parhive_interp::value::{Value, choose, option_pairs};

#[derive(Clone)]
struct ClientAddress {
    host: String,
    /// The first and the last.
    ports: Option<[u16; 2]>,
}

static ADDRESS: Mutex<ClientAddress> =
    Mutex::new(ClientAddress { host: String::new(), ports: None });

pub fn pctconfig(arguments: &[Value]) -> Result<Value> {
    let mut address = lock(&ADDRESS).clone();
    for (name, value) in option_pairs(arguments)? {
        match choose(ErrorId::UnknownOption, &name, &["hostname", "portrange", "preservejobs"])? {
            // Programs pass what `system` has printed.
            name @ "hostname" => address.host = value.as_text(name)?.trim().into(),
            "portrange" => address.ports = port_range(value)?,
            name if value.as_flag(name)? => octave()?.host.warn(Error::new(
                ErrorId::ClassicIgnoredFlag,
                "'preservejobs' has no effect, since a closed pool leaves no job to keep. Leave it out.",
            )),
            _ => {}
        }
    }
    *lock(&ADDRESS) = address.clone();
    let ports = address.ports.map_or(vec![0.0], |ends| ends.map(f64::from).into());
    Ok(Value::Struct(vec![
        ("portrange".into(), Value::Numbers(ports)),
        ("hostname".into(), address.host.into()),
    ]))
}

fn port_range(value: &Value) -> Result<Option<[u16; 2]>> {
    let is_port = |number: f64| number >= 1.0 && number == f64::from(number as u16);
    match value {
        _ if value.number() == Some(0.0) => Ok(None),
        Value::Numbers(ends)
            if let [first, last] = ends[..]
                && is_port(first)
                && is_port(last)
                && first <= last =>
        {
            Ok(Some([first as u16, last as u16]))
        }
        _ => value.invalid("portrange", "[first last], from 1 to 65535, or 0 for any port"),
    }
}

/// Fills in the host or the port that a cluster's `PoolAddress` leaves open.
pub fn complete(pool_address: &str) -> Result<String> {
    let own = lock(&ADDRESS).clone();
    if own.host.is_empty() && own.ports.is_none() {
        return Ok(pool_address.into());
    }
    let (host, port) = split_address(pool_address.trim());
    let host = if host.is_empty() { &own.host } else { host }.trim_matches(['[', ']']);
    let port = match (port, own.ports) {
        (Some(port), _) => port,
        (None, None) => return Ok(host.into()),
        (None, Some(ends)) => free_port(ends)?,
    };
    Ok(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}

fn free_port([first, last]: [u16; 2]) -> Result<u16> {
    match (first..=last).find(|&port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).is_ok()) {
        Some(port) => Ok(port),
        None => fail!(
            ErrorId::System,
            "no port from {first} to {last} is free for the pool. Give pctconfig another portrange."
        ),
    }
}
