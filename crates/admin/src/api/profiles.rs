//! Handlers for the profiles of the user who runs the server.

use parhive_config::profiles::{ProfileKind, Profiles, same_name};
use parhive_config::site;
use parhive_core::Result;
use parhive_core::model::SchedulerKind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ApiCall;
use crate::warnings::{self, WarningCollector};

const NOT_STRINGS: &str = "a profile's name and text must be strings.";

fn profiles(call: &ApiCall) -> Result<Profiles> {
    call.require_owner("profiles").and_then(|()| Profiles::of_user())
}

/// The stored spelling of the profile's name in the path. Its file need not be valid.
fn named(call: &ApiCall) -> Result<(Profiles, String)> {
    let (profiles, given) = (profiles(call)?, call.parameter("profile").unwrap_or_default());
    let name = profiles
        .find(given)
        .map_or_else(|| profiles.describe(given).map(|it| it.name), |it| Ok(it.0))?;
    Ok((profiles, name))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Profile)]
pub struct ProfileJson {
    name: String,
    #[serde(rename = "type")]
    kind: Option<&'static str>,
    /// Why it cannot be read
    error: Option<String>,
    is_own: bool,
    is_default: bool,
    file: Option<String>,
}

fn record(profiles: &Profiles, name: &str) -> ProfileJson {
    let described = profiles.describe(name);
    ProfileJson {
        name: name.into(),
        kind: described.as_ref().ok().map(|profile| profile.kind.name()),
        error: described.err().map(|error| error.message),
        is_own: profiles.is_own(name),
        is_default: profiles.default_name().is_ok_and(|default| same_name(&default, name)),
        file: profiles.find(name).map(|(_, file)| file.display().to_string()),
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = ProfileType)]
struct ProfileTypeJson {
    name: &'static str,
    keys: Vec<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Profiles)]
pub struct ProfilesJson {
    total: usize,
    items: Vec<ProfileJson>,
    types: Vec<ProfileTypeJson>,
}

pub fn list(call: &ApiCall) -> Result<ProfilesJson> {
    let profiles = profiles(call)?;
    let items: Vec<_> = profiles.list().iter().map(|name| record(&profiles, name)).collect();
    let schedulers =
        SchedulerKind::ALL.map(|kind| ProfileKind::Scheduler(site::of_kind(kind).into()));
    let kinds = schedulers
        .into_iter()
        .chain([ProfileKind::LOCAL, ProfileKind::Manager(Default::default())]);
    let types = kinds.map(|kind| ProfileTypeJson { name: kind.name(), keys: kind.all_keys() });
    Ok(ProfilesJson { total: items.len(), items, types: types.collect() })
}

#[derive(Serialize, ToSchema)]
#[schema(as = ProfileDetail)]
pub struct ProfileDetailJson {
    #[serde(flatten)]
    profile: ProfileJson,
    /// TOML
    text: String,
}

pub fn one(call: &ApiCall) -> Result<ProfileDetailJson> {
    let (profiles, name) = named(call)?;
    Ok(ProfileDetailJson { profile: record(&profiles, &name), text: profiles.text(&name)? })
}

#[derive(Deserialize, ToSchema)]
#[schema(as = NewProfile)]
pub struct NewProfileJson {
    name: String,
    text: String,
}

pub fn create(call: &ApiCall) -> Result<ProfileJson> {
    let profiles = profiles(call)?;
    let NewProfileJson { name, text } = call.body(&["name", "text"], NOT_STRINGS)?;
    let name = name.trim();
    profiles.require_unused(name)?;
    profiles.store_text(name, &text).map(|()| record(&profiles, name))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = ProfileText)]
pub struct ProfileTextJson {
    text: String,
}

pub fn replace(call: &ApiCall) -> Result<()> {
    let (profiles, name) = named(call)?;
    let ProfileTextJson { text } = call.body(&["text"], NOT_STRINGS)?;
    profiles.store_text(&name, &text)?;
    call.server.reconnect(&name);
    Ok(())
}

pub fn delete(call: &ApiCall) -> Result<()> {
    let (profiles, name) = named(call)?;
    profiles.delete(&name)?;
    call.server.reconnect(&name);
    Ok(())
}

pub fn make_default(call: &ApiCall) -> Result<()> {
    named(call).and_then(|(profiles, name)| profiles.set_default(&name))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Export)]
pub struct ExportJson {
    text: String,
    warnings: Vec<String>,
}

pub fn export(call: &ApiCall) -> Result<ExportJson> {
    let (profiles, name) = named(call)?;
    let (text, warnings) = warnings::during(|| profiles.shareable_text(&name, &WarningCollector));
    let warnings = warnings.into_iter().map(|warning| warning.message).collect();
    Ok(ExportJson { text: text?, warnings })
}
