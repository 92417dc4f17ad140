//! What one profile's file says.

use std::path::PathBuf;

use parhive_core::model::{JobRequirements, SchedulerConfig, SchedulerKind};
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_interp::value::{Value, choose, suggestion};
use parhive_protocol::{Access, hex};
use parhive_schedulers::submit_options::{self, SubmitOptions};
use parhive_store::files::{as_bytes, as_path};

use super::{from_hex, local_name};
use crate::toml_file::{self, Document};
use crate::{placement, site};

pub(super) const MANAGER: &str = "JobManager";
const EXTRAS: &str = "AdditionalProperties";

#[derive(Clone, PartialEq)]
pub enum ProfileKind {
    Local {
        workers: Option<usize>,
        storage: Option<PathBuf>,
    },
    /// A job manager, with no token.
    Manager(Access),
    Scheduler(Box<SchedulerConfig>),
}

#[derive(Clone, PartialEq)]
pub struct ProfileDescription {
    pub name: String,
    pub kind: ProfileKind,
    /// The defaults of each new job and pool. `needs.threads` is the cluster's `NumThreads`.
    pub needs: JobRequirements,
}

impl ProfileKind {
    pub const LOCAL: Self = Self::Local { workers: None, storage: None };

    fn named(name: &str) -> Result<Self> {
        if let Some(kind) = site::kind_named(name) {
            return Ok(Self::Scheduler(site::of_kind(kind).into()));
        }
        let schedulers = SchedulerKind::ALL.map(SchedulerKind::name);
        Ok(
            match choose(
                ErrorId::UnknownType,
                name,
                &[&["Local", MANAGER][..], &schedulers].concat(),
            )? {
                MANAGER => Self::Manager(Access::default()),
                _ => Self::LOCAL,
            },
        )
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Local { .. } => "Local",
            Self::Manager(_) => MANAGER,
            Self::Scheduler(site) => site.kind().name(),
        }
    }

    fn keys(&self) -> &'static [&'static str] {
        match self {
            Self::Local { .. } => &["NumWorkers", "JobStorageLocation"],
            Self::Manager(_) => &["Name", "Addresses", "Fingerprint"],
            Self::Scheduler(site) => site::settings(site.kind()),
        }
    }

    /// All that a profile of this kind may set.
    pub fn all_keys(&self) -> Vec<&'static str> {
        let placed = placement::PROPERTIES.iter().filter(|it| !self.keys().contains(it));
        ["Type"].iter().chain(self.keys()).chain(placed).copied().collect()
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        match (self, key) {
            // `read_extras` reads these, so that an error names the line of the field.
            (Self::Scheduler(_), EXTRAS) if matches!(value, Value::Struct(_)) => {}
            (Self::Scheduler(site), _) => site::set(site, key, value)?,
            (Self::Local { workers, .. }, "NumWorkers") => *workers = Some(value.as_workers(key)?),
            (Self::Local { storage, .. }, _) => *storage = Some(value.as_path(key)?),
            (Self::Manager(it), "Name") => it.name = value.as_text(key)?,
            (Self::Manager(it), "Fingerprint") => it.fingerprint = from_hex(value, key)?,
            (Self::Manager(it), _) => {
                let text = |item: &Value| item.as_text(key).map(|it| it.trim().into());
                it.addresses = value.items().iter().map(text).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// The `JobStorageLocation`, if the profile sets one on this machine.
    fn storage(&self) -> Option<&std::path::Path> {
        match self {
            Self::Local { storage, .. } => storage.as_deref(),
            Self::Scheduler(site) if site.cluster_host.is_empty() && !site.storage.is_empty() => {
                Some(as_path(&site.storage))
            }
            _ => None,
        }
    }
}

/// The error for a field of `AdditionalProperties` that nothing uses.
pub fn unused_extra(name: &str) -> Error {
    let known: Vec<_> = submit_options::names().collect();
    let message = format!(
        "nothing uses {EXTRAS}.{name}. parhive knows {}. To pass another, write ^{name}^ in the \
         SubmitArguments.{}",
        units::quoted_list(&known),
        suggestion(name, &known)
    );
    Error::new(ErrorId::UnknownKey, message)
}

fn read_extras(site: &mut SchedulerConfig, document: &Document) -> Result<()> {
    let Some(Value::Struct(fields)) = document.with(EXTRAS, |it| Ok(it.clone()))? else {
        return Ok(());
    };
    for (name, value) in fields {
        let mut add = || {
            site::set_extra(site, &name, &value)?;
            SubmitOptions::of(site)?.unused.pop().map_or(Ok(()), |name| {
                // A key that follows the table's heading belongs to the table.
                match choose(ErrorId::UnknownKey, &name, site::settings(site.kind())) {
                    Ok(key) => {
                        fail!(ErrorId::UnknownKey, "{key} must stand above [{EXTRAS}]. Move it.")
                    }
                    Err(_) => Err(unused_extra(&name)),
                }
            })
        };
        add().map_err(|error| document.with_line(&[EXTRAS, &name], error))?;
    }
    Ok(())
}

impl ProfileDescription {
    pub fn bare(name: &str, kind: ProfileKind) -> Self {
        Self { name: name.into(), kind, needs: JobRequirements::default() }
    }

    pub fn read(name: &str, document: &Document) -> Result<Self> {
        let stated = document.with("Type", |it| ProfileKind::named(&it.as_text("Type")?))?;
        let kind = match (stated, super::built_in(name)) {
            (Some(kind), _) | (None, Some(Self { kind, .. })) => kind,
            _ if document.with("Addresses", |_| Ok(()))?.is_some() => ProfileKind::named(MANAGER)?,
            _ => fail!(
                ErrorId::ProfileIncomplete,
                "{} does not say what kind of cluster it is. Add a line such as: Type = \"Slurm\"",
                document.origin()
            ),
        };
        if local_name(name).is_some() && !matches!(kind, ProfileKind::Local { .. }) {
            let message = format!("the profile '{name}' is this machine. Rename the file.");
            return Err(document.with_line(&["Type"], Error::new(ErrorId::InvalidName, message)));
        }
        let keys = kind.all_keys();
        let mut description = Self::bare(name, kind);
        document.each(|key, value| match choose(ErrorId::UnknownKey, key, &keys)? {
            "Type" => Ok(()),
            key if placement::PROPERTIES.contains(&key) => {
                placement::set(&mut description.needs, key, value)
            }
            key => description.kind.set(key, value),
        })?;
        description.complete(document).map(|()| description)
    }

    fn complete(&mut self, document: &Document) -> Result<()> {
        match &mut self.kind {
            ProfileKind::Manager(manager)
                if manager.addresses.is_empty() || manager.fingerprint.is_empty() =>
            {
                fail!(
                    ErrorId::ProfileIncomplete,
                    "{} lacks its Addresses or its Fingerprint. Run 'parhive join -' again.",
                    document.origin()
                )
            }
            ProfileKind::Manager(manager) if manager.name.is_empty() => {
                manager.name.clone_from(&self.name)
            }
            ProfileKind::Scheduler(site) => read_extras(site, document)?,
            _ => {}
        }
        if self.kind.storage().is_some_and(|it| it.is_relative() && !it.starts_with("~")) {
            let message =
                "JobStorageLocation would depend on the current folder. Begin it with / or ~.";
            return Err(document
                .with_line(&["JobStorageLocation"], Error::new(ErrorId::InvalidValue, message)));
        }
        Ok(())
    }

    /// With another `JobStorageLocation`, if one is given.
    pub fn with_storage(mut self, folder: Option<&std::path::Path>) -> Result<Self> {
        match (&mut self.kind, folder) {
            (_, None) => {}
            (ProfileKind::Local { storage, .. }, Some(given)) => *storage = Some(given.into()),
            (ProfileKind::Scheduler(site), Some(given)) => site.storage = as_bytes(given),
            (ProfileKind::Manager(_), _) => {
                fail!(ErrorId::Usage, "a job manager stores its jobs itself. Leave out --storage.")
            }
        }
        Ok(self)
    }

    /// `None` unless the profile is a scheduler's.
    pub fn site(&self) -> Option<SchedulerConfig> {
        let ProfileKind::Scheduler(site) = &self.kind else { return None };
        Some(SchedulerConfig {
            profile: self.name.clone(),
            threads: self.needs.threads,
            ..(**site).clone()
        })
    }

    pub fn of_site(site: &SchedulerConfig) -> Self {
        let kind = ProfileKind::Scheduler(
            SchedulerConfig { profile: String::new(), threads: 0, ..site.clone() }.into(),
        );
        let needs = JobRequirements { threads: site.threads, ..JobRequirements::default() };
        Self { name: site.profile.clone(), kind, needs }
    }

    pub(crate) fn entries(&self) -> Vec<(&'static str, toml::Value)> {
        let own = match &self.kind {
            ProfileKind::Local { workers, storage } => {
                let workers = workers.map(|it| ("NumWorkers", it.into()));
                let storage = storage.as_deref().map(|it| ("JobStorageLocation", it.into()));
                workers.into_iter().chain(storage).collect()
            }
            ProfileKind::Manager(manager) => vec![
                ("Name", manager.name.as_str().into()),
                ("Addresses", Value::texts(&manager.addresses)),
                ("Fingerprint", hex(&manager.fingerprint).into()),
            ],
            ProfileKind::Scheduler(site) => site::chosen(site),
        };
        let is_chosen = |key: &&str| placement::chosen(&self.needs).iter().any(|it| it.0 == *key);
        let needs = (placement::PROPERTIES.into_iter().filter(is_chosen))
            .filter_map(|key| Some((key, placement::get(&self.needs, key)?)));
        let all = [("Type", self.kind.name().into())].into_iter().chain(own).chain(needs);
        all.map(|(key, value)| (key, toml_file::to_toml(&value))).collect()
    }

    pub fn text(&self) -> String {
        toml_file::text(self.entries())
    }
}
