//! What it takes to reach a job manager, and the tickets that carry it to another machine.

pub use crate::proto::{Access, NodeEndpoint, Role};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parhive_core::{Error, ErrorId, Result};
use prost::Message;

/// The secret with which a caller proves its identity to a job manager or a node.
pub type Token = [u8; 32];

/// The 1 is the version of the format.
const TICKET_PREFIX: &str = "parhive1-";
const CHECKSUM_BYTES: usize = 4;

impl Role {
    pub const ALL: [Self; 3] = [Self::Admin, Self::User, Self::Node];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::User => "user",
            Self::Node => "node",
        }
    }
}

/// Tokens stay out of logs.
impl std::fmt::Debug for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:?}", self.name, self.addresses)
    }
}

pub fn is_loopback(host: &str) -> bool {
    let is_own = |ip: std::net::IpAddr| ip.to_canonical().is_loopback();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
}

/// Whether the host of a `host:port` is a loopback address.
fn is_on_loopback(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, _)| is_loopback(host))
}

impl Access {
    pub fn is_for_one_machine(&self) -> bool {
        self.addresses.iter().all(|address| is_on_loopback(address))
    }

    pub fn to_ticket(&self) -> String {
        let mut bytes = self.encode_to_vec();
        bytes.extend(&blake3::hash(&bytes).as_bytes()[..CHECKSUM_BYTES]);
        format!("{TICKET_PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
    }

    /// Ignores white space, since mail programs wrap long lines.
    pub fn from_ticket(ticket: &str) -> Result<Self> {
        let ticket: String = ticket.trim_start_matches('\u{feff}').split_whitespace().collect();
        let version =
            ticket.strip_prefix("parhive").and_then(|it| it.split('-').next()?.parse().ok());
        if let Some(version @ 2u32..) = version {
            let message =
                format!("this ticket has format {version}, and this parhive reads 1. Upgrade it.");
            return Err(Error::new(ErrorId::TicketVersion, message));
        }
        let decode = || {
            let bytes = URL_SAFE_NO_PAD.decode(ticket.strip_prefix(TICKET_PREFIX)?).ok()?;
            let (body, check) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
            blake3::hash(body).as_bytes().starts_with(check).then(|| Self::decode(body).ok())?
        };
        decode().ok_or_else(|| {
            let message = format!(
                "this is not a whole ticket. Copy all that 'parhive invite' printed, from \
                 '{TICKET_PREFIX}' to the end, in its own letter case. If it is in a file, run: \
                 parhive join - < FILE"
            );
            Error::new(ErrorId::TicketInvalid, message)
        })
    }
}

impl NodeEndpoint {
    /// Whether a client of `manager` should try this address. A loopback address is useful only if
    /// the manager has one too, since otherwise it belongs to another machine.
    pub fn may_be_reachable(&self, manager: &Access) -> bool {
        let is_near = manager.addresses.iter().any(|address| is_on_loopback(address));
        !self.address.is_empty() && (is_near || !is_on_loopback(&self.address))
    }
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("Linux always has random bytes");
    bytes
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_survives_mail_but_not_a_cut() {
        let access = Access { name: "Lab".into(), tokens: vec![vec![7; 32]], ..Access::default() };
        let ticket = access.to_ticket();
        let (head, tail) = ticket.split_at(30);
        assert_eq!(Access::from_ticket(&format!("\u{feff} {head}\r\n{tail}\r\n")).unwrap(), access);
        assert!(
            Access::from_ticket(&ticket.replace("ve1-", "ve2-"))
                .unwrap_err()
                .is(ErrorId::TicketVersion)
        );
        for length in 0..ticket.len() {
            assert!(Access::from_ticket(&ticket[..length]).unwrap_err().is(ErrorId::TicketInvalid));
        }
    }
}
