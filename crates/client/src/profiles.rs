//! The job managers that this user knows: one file each, with the tokens kept apart from them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parhive_core::model::Needs;
use parhive_core::{Error, Result, fail, units};
use parhive_wire::message::membership::check_name;
use parhive_wire::{Access, Role, hex};

use crate::api::{Value, choose};
use crate::{folders, placement, toml_file};

/// The names of the profile that is this machine.
pub const LOCAL: [&str; 2] = ["local", "Processes"];
const KEYS: [&str; 4] = ["Type", "Name", "Addresses", "Fingerprint"];
const TYPE: &str = "JobManager";

/// The profiles' own place: the user's, unless a test names another.
pub struct Profiles(pub PathBuf);

#[derive(Clone)]
pub struct Profile {
    pub name: String,
    /// With no token.
    pub manager: Access,
    tokens: BTreeMap<Role, Vec<u8>>,
}

pub fn local_name(name: &str) -> Option<&'static str> {
    choose("profile", name, &LOCAL).ok()
}

pub fn same_name(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

pub fn check_profile_name(name: &str) -> Result<()> {
    if local_name(name).is_some() {
        fail!("invalidName", "the profile '{name}' is this machine. Choose another --name.");
    }
    check_name("profile", name)
}

/// What the profile of this name sets for each new job and pool; nothing if it has no file.
pub fn needs(profile: &str) -> Result<Needs> {
    Profiles::of_user().map_or(Ok(Needs::default()), |profiles| profiles.needs(profile))
}

fn from_hex(value: &Value, key: &str) -> Result<Vec<u8>> {
    let bytes = blake3::Hash::from_hex(value.as_text(key)?.trim()).map(|it| it.as_bytes().into());
    let message = format!("{key} must be 64 hexadecimal digits. Run 'parhive join' again.");
    bytes.map_err(|_| Error::new("invalidValue", message))
}

impl Profile {
    fn access_as(&self, roles: &[Role]) -> Access {
        let tokens = roles.iter().filter_map(|role| self.tokens.get(role)).cloned().collect();
        Access { tokens, ..self.manager.clone() }
    }

    /// With the strongest token first.
    pub fn access(&self) -> Access {
        self.access_as(&Role::ALL)
    }

    pub fn node_access(&self) -> Access {
        self.access_as(&[Role::Node, Role::Admin, Role::User])
    }

    /// Whether `host` is a name or address of the manager's machine, with any port.
    pub fn is_at(&self, host: &str) -> bool {
        is_at(&self.manager, host)
    }
}

/// `host:port` as its parts.
pub fn split_address(address: &str) -> (&str, Option<u16>) {
    let parts =
        address.rsplit_once(':').filter(|(host, _)| host.ends_with(']') || !host.contains(':'));
    match parts.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
        Some((host, port)) => (host.trim_matches(['[', ']']), Some(port)),
        None => (address, None),
    }
}

/// Whether the two are one machine's names: the same, or one the other's short form.
pub fn same_host(a: &str, b: &str) -> bool {
    let is_number = |name: &str| name.parse::<std::net::IpAddr>().is_ok();
    let shortens = |long: &str, short: &str| {
        !is_number(long) && long.split_once('.').is_some_and(|(first, _)| same_name(first, short))
    };
    same_name(a, b) || shortens(a, b) || shortens(b, a)
}

/// Whether `address`, whose port is optional, is one of the manager's.
pub fn is_at(manager: &Access, address: &str) -> bool {
    use std::net::ToSocketAddrs;
    let (host, port) = split_address(address);
    let known = || manager.addresses.iter().map(|address| split_address(address));
    let known = || known().filter(|(_, its)| port.is_none() || port == *its).map(|(host, _)| host);
    let is_own = same_host(host, &crate::machine::host_name());
    let is_loopback = |name: &str| ["localhost", "127.0.0.1", "::1"].contains(&name);
    let mut resolved = std::iter::once_with(|| (host, 0).to_socket_addrs()).flatten().flatten();
    known().any(|its| same_host(its, host))
        || is_own && known().all(is_loopback) && known().next().is_some()
        || resolved.any(|address| known().any(|its| its == address.ip().to_string()))
}

impl Profiles {
    pub fn of_user() -> Result<Self> {
        folders::config().map(Self)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join("profiles").join(format!("{name}.toml"))
    }

    fn credentials(&self, manager: &Access) -> PathBuf {
        self.0.join("credentials").join(format!("{:.32}.toml", hex(&manager.fingerprint)))
    }

    fn needs(&self, profile: &str) -> Result<Needs> {
        let is_local = local_name(profile).is_some();
        let is_wanted =
            |name: &str| same_name(name, profile) || is_local && local_name(name).is_some();
        let mut needs = Needs::default();
        if let Some((_, file)) = self.files().into_iter().find(|(name, _)| is_wanted(name)) {
            toml_file::read(&file, "profile", |key, value| match choose("key", key, &KEYS) {
                Ok(_) if !is_local => Ok(()),
                _ => placement::set(&mut needs, key, value),
            })?;
        }
        Ok(needs)
    }

    /// The job managers', each with its file.
    fn listed(&self) -> BTreeMap<String, PathBuf> {
        self.files().into_iter().filter(|(name, _)| local_name(name).is_none()).collect()
    }

    fn files(&self) -> BTreeMap<String, PathBuf> {
        let files = std::fs::read_dir(self.0.join("profiles")).into_iter().flatten().flatten();
        let named = |file: PathBuf| {
            let name = file.file_stem()?.to_str().filter(|name| !name.starts_with('.'))?.into();
            file.extension()?.eq_ignore_ascii_case("toml").then_some((name, file))
        };
        files.map(|file| file.path()).filter_map(named).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.listed().into_keys().collect()
    }

    /// Each is read by itself, so that one damaged file hides no other.
    pub fn all(&self) -> impl Iterator<Item = Result<Profile>> {
        self.listed().into_iter().map(|(name, file)| self.read(name, file))
    }

    pub fn named(&self, wanted: &str) -> Result<Profile> {
        let mut listed = self.listed();
        let known = units::quoted_list(LOCAL.into_iter().chain(listed.keys().map(String::as_str)));
        let exact = listed.remove_entry(wanted);
        match exact.or_else(|| listed.into_iter().find(|(name, _)| same_name(name, wanted))) {
            Some((name, file)) => self.read(name, file),
            None => fail!(
                "unknownProfile",
                "there is no profile '{wanted}'. The valid ones are {known}. To add a job \
                 manager's, get a ticket from its admin and run: parhive join TICKET"
            ),
        }
    }

    pub fn with_fingerprint(&self, fingerprint: &[u8]) -> Option<Profile> {
        self.all().flatten().find(|profile| profile.manager.fingerprint == fingerprint)
    }

    fn read(&self, name: String, file: PathBuf) -> Result<Profile> {
        let mut manager = Access { name: name.clone(), ..Access::default() };
        toml_file::read(&file, "profile", |key, value| {
            match choose("key", key, &[&KEYS[..], &placement::PROPERTIES].concat())? {
                key @ "Type" => _ = choose("type", &value.as_text(key)?, &[TYPE])?,
                key @ "Name" => manager.name = value.as_text(key)?,
                key @ "Addresses" => {
                    let text = |item: &Value| item.as_text(key).map(|it| it.trim().into());
                    manager.addresses = value.items().iter().map(text).collect::<Result<_>>()?;
                }
                key @ "Fingerprint" => manager.fingerprint = from_hex(value, key)?,
                _ => {}
            }
            Ok(())
        })?;
        if manager.addresses.is_empty() || manager.fingerprint.is_empty() {
            fail!(
                "profile:incomplete",
                "{} lacks its Addresses or its Fingerprint. Run 'parhive join TICKET' again.",
                file.display()
            );
        }
        Ok(Profile { name, tokens: self.tokens(&manager)?, manager })
    }

    fn tokens(&self, manager: &Access) -> Result<BTreeMap<Role, Vec<u8>>> {
        let mut tokens = BTreeMap::new();
        toml_file::read(&self.credentials(manager), "credentials", |key, value| {
            let key = choose("role", key, &Role::ALL.map(Role::name))?;
            let role = Role::ALL.into_iter().filter(|role| role.name() == key);
            let token = from_hex(value, key)?;
            tokens.extend(role.map(|role| (role, token.clone())));
            Ok(())
        })?;
        Ok(tokens)
    }

    /// Keeps the manager's tokens of other roles, and the user's placement. True if the name was another manager's.
    pub fn save(&self, name: &str, access: &Access, role: Role) -> Result<bool> {
        check_profile_name(name)?;
        let mut tokens = self.tokens(access).unwrap_or_default();
        tokens.extend(access.tokens.first().map(|token| (role, token.clone())));
        let spelled = tokens.iter().map(|(role, token)| (role.name(), hex(token).into()));
        toml_file::write(&self.credentials(access), spelled)?;

        let replaces =
            self.named(name).is_ok_and(|old| old.manager.fingerprint != access.fingerprint);
        let old_file = self.listed().into_iter().find(|(old, _)| same_name(old, name));
        let values = [
            TYPE.into(),
            access.name.as_str().into(),
            access.addresses.clone().into(),
            hex(&access.fingerprint).into(),
        ];
        let file = old_file.map_or_else(|| self.file(name), |(_, file)| file);
        let placed = |(key, value): (String, _)| {
            Some((choose("key", &key, &placement::PROPERTIES).ok()?, value))
        };
        let kept = toml_file::entries(&file).into_iter().filter_map(placed);
        toml_file::write(&file, KEYS.into_iter().zip(values).chain(kept)).map(|()| replaces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/profiles-v1");

    #[test]
    fn version_1_opens_however_it_was_saved() {
        let stored = Profiles(FIXTURE.into()).named("lab").unwrap();
        assert_eq!(stored.access().addresses, ["head:27350", "192.0.2.1:27350"]);
        assert_eq!(stored.access().tokens, [[0xaa; 32], [0xbb; 32]]);
        assert_eq!(stored.node_access().tokens[0], [0xbb; 32]);

        let folder = tempfile::tempdir().unwrap();
        let profiles = Profiles(folder.path().join("é t"));
        profiles.save("Lab", &stored.access(), Role::User).unwrap();
        let text = std::fs::read_to_string(profiles.file("Lab")).unwrap();
        assert_eq!(text, std::fs::read_to_string(format!("{FIXTURE}/profiles/Lab.toml")).unwrap());
        let windows = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
        for variant in [windows, text.to_lowercase().replace("lab", "Lab")] {
            std::fs::write(profiles.file("Lab"), variant).unwrap();
            assert_eq!(profiles.named(" LAB").unwrap().manager, stored.manager);
        }
        std::fs::write(profiles.file("Lab"), text.replace("Addresses", "Adresses")).unwrap();
        assert!(profiles.named("Lab").err().unwrap().message.contains("Lab.toml:4: "));
    }

    #[test]
    fn a_host_matches_by_its_short_name_but_not_by_part_of_a_number() {
        let addresses = vec!["head.example:7".into(), "192.0.2.1:7".into(), "[::2]:7".into()];
        let manager = Access { addresses, ..Access::default() };
        for host in ["HEAD", "head.example:7", "192.0.2.1", "::2", "[::2]:7"] {
            assert!(is_at(&manager, host), "{host}");
        }
        for host in ["192", "192.0.2.2", "192.0.2.1:8"] {
            assert!(!is_at(&manager, host), "{host}");
        }
    }
}
