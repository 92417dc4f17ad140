//! The options of `parpool`, some of which `parforOptions` takes too.

use parhive_config::placement;
use parhive_core::{ErrorId, Result};
use parhive_interp::value::{Value, choose};
use parhive_pool::PoolOptions;

use crate::common::paths::existing;

const OPTIONS: [&str; 9] = [
    "IdleTimeout",
    "SpmdEnabled",
    "AttachedFiles",
    "AdditionalPaths",
    "AutoAddClientPath",
    "AutoAttachFiles",
    "EnvironmentVariables",
    "FileDependencies",
    "PathDependencies",
];

pub fn option_named(name: &str) -> Result<&'static str> {
    choose(ErrorId::UnknownOption, name, &[&OPTIONS[..], &placement::PROPERTIES].concat())
}

pub fn set_option(options: &mut PoolOptions, name: &str, value: &Value) -> Result<()> {
    match option_named(name)? {
        name if placement::PROPERTIES.contains(&name) => {
            options.placement.push((name, value.clone()))
        }
        name @ "IdleTimeout" => options.idle_minutes = value.as_minutes(name)?,
        name @ "SpmdEnabled" => options.spmd_enabled = value.as_flag(name)?,
        name @ "AutoAddClientPath" => options.follows_client_path = value.as_flag(name)?,
        name @ "AutoAttachFiles" => options.attaches_code = value.as_flag(name)?,
        name @ ("AttachedFiles" | "FileDependencies") => {
            options.attached_files = existing(name, value)?
        }
        name @ "EnvironmentVariables" => {
            let names = value.items().iter().map(|item| item.as_text(name));
            options.environment_variables = names.collect::<Result<_>>()?;
        }
        // `AdditionalPaths` or its alias. The folders need exist only on the nodes.
        name => {
            let folders = value
                .items()
                .iter()
                .map(|folder| parhive_config::folders::absolute(&folder.as_path(name)?));
            options.additional_paths = folders.collect::<Result<_>>()?;
        }
    }
    Ok(())
}
