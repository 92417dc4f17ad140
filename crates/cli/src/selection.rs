//! The arguments that many commands share: which cluster, and which job or task.

use std::path::PathBuf;

use parhive_config::profiles::{
    self, LOCAL, ManagerProfile, ProfileDescription, ProfileKind, Profiles, local_name,
};
use parhive_core::{ErrorId, Result, fail, units};
use parhive_jobs::Cluster;
use parhive_protocol::cluster::Target;

use crate::installation::installation;
use crate::terminal::Terminal;

#[derive(clap::Args, Clone, Default)]
pub struct ClusterArgs {
    /// The cluster's profile [default: the default profile, or the only job manager where one is needed]
    #[arg(long, short, env = "PARHIVE_CLUSTER", value_name = "PROFILE")]
    pub cluster: Option<String>,
    /// A JobStorageLocation other than the profile's, which is then 'local' by default
    #[arg(long, value_name = "FOLDER")]
    pub storage: Option<PathBuf>,
}

impl ClusterArgs {
    /// False if it names a job manager, or a profile that cannot be read.
    pub fn is_local(&self) -> bool {
        let is_local = |it: ProfileDescription| !matches!(it.kind, ProfileKind::Manager(_));
        self.cluster
            .as_deref()
            .is_none_or(|name| profiles::describe(Some(name)).is_ok_and(is_local))
    }

    /// The chosen profile, with `--storage` applied.
    pub fn description(&self) -> Result<ProfileDescription> {
        let local = self.storage.as_ref().map(|_| LOCAL[0]);
        profiles::describe(self.cluster.as_deref().or(local))?.with_storage(self.storage.as_deref())
    }

    /// Opens the cluster, of whatever kind.
    pub fn open(&self) -> Result<Cluster> {
        Cluster::of_profile(self.description()?, installation()?, &Terminal)
    }

    /// If no cluster is named and the default profile is local, chooses the only job manager.
    pub fn or_only_manager(self) -> Result<Self> {
        let profiles = Profiles::of_user()?;
        let chosen = Some(profiles.default_name()?).filter(|it| local_name(it).is_none());
        let only = <[_; 1]>::try_from(profiles.manager_names()).ok().map(|[name]| name);
        let usual = chosen.or(only).filter(|_| self.storage.is_none());
        Ok(Self { cluster: self.cluster.or(usual), ..self })
    }

    pub fn manager(&self) -> Result<Cluster> {
        Ok(Cluster::manager(self.profile()?.access(), &Terminal))
    }

    pub fn profile(&self) -> Result<ManagerProfile> {
        if self.storage.is_some() {
            fail!(ErrorId::Usage, "a job manager stores its jobs itself. Leave out --storage.");
        }
        let profiles = Profiles::of_user()?;
        match (&self.cluster, &profiles.manager_names()[..]) {
            (Some(name), _) if local_name(name).is_none() => profiles.manager(name),
            (Some(name), _) => fail!(
                ErrorId::ClusterUnsupported,
                "this command needs a job manager, and '{name}' is this machine's own cluster. Name \
                 one with --cluster."
            ),
            (None, [only]) => profiles.manager(only),
            (None, []) => fail!(
                ErrorId::UnknownProfile,
                "this user knows no job manager. Start one with 'parhive manager start', or get a \
                 ticket from an admin and run: parhive join -"
            ),
            (None, several) => {
                fail!(ErrorId::Usage, "name one of {} with --cluster.", units::quoted_list(several))
            }
        }
    }
}

/// `JOB` or `JOB.TASK`
pub fn parse_target(text: &str) -> std::result::Result<Target, &'static str> {
    let (job, task) = text.split_once('.').map_or((text, None), |(job, task)| (job, Some(task)));
    let parsed =
        job.parse().and_then(|job| Ok(Target { job, task: task.map(str::parse).transpose()? }));
    parsed.map_err(|_| "give a job's number, as in 12, or a task's, as in 12.3")
}
