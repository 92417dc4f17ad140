//! Which machine a name means, and what the job managers know of it.

use std::net::{IpAddr, ToSocketAddrs, UdpSocket};

use parhive_config::machine;
use parhive_config::profiles::{ManagerProfile, Profiles, same_host, same_name, split_address};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::host::Host;
use parhive_jobs::Cluster;
use parhive_protocol::cluster::{ClusterStatus, NodeStatus};
pub use parhive_protocol::is_loopback;

use super::flags::{Flag, Invocation, REMOTE_HOST};
use super::record::MdceRecord;
use crate::terminal::Terminal;

/// The host that `flag` names. It is checked, since it may reach ssh and through that a shell.
pub fn named_by(call: &Invocation, flag: Flag) -> Result<Option<&str>> {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-:@".contains(c);
    match call.text(flag) {
        Some(host) if !host.chars().all(is_allowed) => {
            fail!(
                ErrorId::InvalidName,
                "{host:?} is no host. Give {} a name or an address.",
                flag.name()
            )
        }
        host => Ok(host),
    }
}

/// The `-remotehost`, unless that is this machine.
pub fn remote(call: &Invocation) -> Result<Option<&str>> {
    let Some(host) = named_by(call, REMOTE_HOST)? else { return Ok(None) };
    let own_names = [Some(machine::host_name()), MdceRecord::read()?.host_name];
    let is_here = is_loopback(host)
        || own_names.iter().flatten().any(|own| same_host(host, own))
        || host.parse().is_ok_and(|ip: IpAddr| UdpSocket::bind((ip, 0)).is_ok());
    Ok((!is_here).then_some(host))
}

/// The connected nodes that have this name, or else run on a host of this name or address.
pub fn nodes_at<'a>(cluster: &'a ClusterStatus, host: &str) -> Vec<&'a NodeStatus> {
    let those = |fits: &dyn Fn(&NodeStatus) -> bool| {
        let nodes: Vec<_> = cluster.nodes.iter().filter(|it| it.is_connected && fits(it)).collect();
        (!nodes.is_empty()).then_some(nodes)
    };
    let by_address = || {
        let own: Vec<_> = (host, 0).to_socket_addrs().ok()?.map(|it| it.ip()).collect();
        let is_own = |ip: IpAddr| own.contains(&ip.to_canonical());
        those(&|node| split_address(&node.address).0.parse().is_ok_and(is_own))
    };
    let by_name = those(&|node| same_name(&node.name, host));
    let by_host = || those(&|node| same_host(&node.host, host));
    by_name.or_else(by_host).or_else(by_address).unwrap_or_default()
}

/// Connects with the node token first, since that may send orders to nodes.
pub fn cluster_of(profile: &ManagerProfile) -> Cluster {
    Cluster::manager(profile.node_access(), &Terminal)
}

/// The job managers' profiles. A damaged one is skipped with a warning.
pub fn profiles() -> Result<Vec<ManagerProfile>> {
    Ok(Profiles::of_user()?
        .managers()
        .filter_map(|it| it.map_err(|it| Terminal.warn(it)).ok())
        .collect())
}

/// This user's job managers that answer.
pub fn clusters(call: &Invocation) -> Result<Vec<(ManagerProfile, ClusterStatus)>> {
    let asked = |profile: ManagerProfile| {
        let status =
            cluster_of(&profile).status().inspect_err(|error| call.log_step(&error.message));
        Some((profile, status.ok()?))
    };
    Ok(profiles()?.into_iter().filter_map(asked).collect())
}

/// Scripts know a job manager by its own name, which its profile need not have.
pub fn is_called(profile: &ManagerProfile, name: &str) -> bool {
    same_name(&profile.manager.name, name) || same_name(&profile.name, name)
}
