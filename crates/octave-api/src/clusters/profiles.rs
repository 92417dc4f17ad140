//! The functions that list, choose, save, import and export profiles.

use parhive_config::profiles::{self, ProfileDescription, Profiles};
use parhive_core::model::JobRequirements;
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::octave;
use parhive_interp::value::{Value, wrong_arguments};

use super::job_manager::JobManager;
use super::local::LocalCluster;
use super::scheduler::Scheduler;

pub const FUNCTIONS: [&str; 6] = [
    "listProfiles",
    "defaultProfile",
    "importProfile",
    "exportProfile",
    "saveProfile",
    "saveAsProfile",
];

pub fn call(function: &str, arguments: &[Value]) -> Result<Option<Value>> {
    let (profiles, name) = (Profiles::of_user()?, |it: &Value| it.as_text("The profile"));
    Ok(match (function, arguments) {
        ("listProfiles", []) => Some(Value::texts(profiles.list())),
        ("defaultProfile", [] | [_]) => {
            let old = profiles.default_name()?;
            arguments.iter().try_for_each(|new| profiles.set_default(&name(new)?))?;
            Some(old.into())
        }
        ("importProfile", [file]) => {
            Some(profiles.import(&file.as_path("The file")?, None)?.into())
        }
        ("exportProfile", [profile, file]) => {
            profiles.export(&name(profile)?, &file.as_path("The file")?, octave()?.host)?;
            None
        }
        ("saveProfile", [cluster]) => save(&profiles, cluster, None).map(|()| None)?,
        ("saveAsProfile", [cluster, new]) => {
            save(&profiles, cluster, Some(name(new)?.trim())).map(|()| None)?
        }
        _ => return wrong_arguments(function),
    })
}

fn save(profiles: &Profiles, cluster: &Value, new_name: Option<&str>) -> Result<()> {
    let (local, manager) = (cluster.object::<LocalCluster>(), cluster.object::<JobManager>());
    let scheduler = cluster.object::<Scheduler>();
    let described = (local.as_ref().map(|cluster| cluster.description()))
        .or(manager.as_ref().map(|cluster| cluster.description()))
        .or(scheduler.as_ref().map(|cluster| ProfileDescription::of_site(&cluster.site())));
    let Some(mut description) = described else {
        return cluster.invalid("The cluster", "one cluster, as from parcluster");
    };
    description.needs = JobRequirements {
        threads: description.needs.threads,
        ..profiles::needs(&description.name)?
    };
    match new_name {
        Some(name) => {
            description.name = name.into();
            profiles.store_new(&description)?
        }
        None if description.name.is_empty() => fail!(
            ErrorId::ProfileUnnamed,
            "this cluster has come from no profile. Use saveAsProfile(cluster, name)."
        ),
        None => profiles.store(&description)?,
    };
    local.inspect(|cluster| cluster.adopt_profile(&description.name));
    manager.inspect(|cluster| cluster.adopt_profile(&description.name));
    scheduler.inspect(|cluster| cluster.adopt_profile(&description.name));
    Ok(())
}
