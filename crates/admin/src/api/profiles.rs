//! The profiles of the user who runs the server.

use parhive_config::profiles::{Kind, Profiles, same_name};
use parhive_config::site;
use parhive_core::model::SchedulerKind;
use parhive_core::{Error, ErrorId, Result};
use serde_json::{Value, json};

use super::Call;
use super::call::joined;
use crate::warnings::{self, Collector};

fn profiles(call: &Call) -> Result<Profiles> {
    call.require_owner("profiles").and_then(|()| Profiles::of_user())
}

/// Its name as that is stored. It may be damaged.
fn named(call: &Call) -> Result<(Profiles, String)> {
    let (profiles, given) = (profiles(call)?, call.word("profile").unwrap_or_default());
    let name = profiles
        .find(given)
        .map_or_else(|| profiles.describe(given).map(|it| it.name), |it| Ok(it.0))?;
    Ok((profiles, name))
}

fn text(field: &Value) -> Result<&str> {
    field.as_str().ok_or_else(|| {
        Error::new(ErrorId::InvalidValue, "a profile's name and text must be strings.")
    })
}

fn record(profiles: &Profiles, name: &str) -> Value {
    let described = profiles.describe(name);
    json!({
        "name": name, "type": described.as_ref().ok().map(|it| it.kind.name()),
        "error": described.err().map(|it| it.message), "is_own": profiles.is_own(name),
        "is_default": profiles.default_name().is_ok_and(|it| same_name(&it, name)),
        "file": profiles.find(name).map(|(_, file)| file.display().to_string()),
    })
}

pub fn list(call: &Call) -> Result<Value> {
    let profiles = profiles(call)?;
    let items: Vec<_> = profiles.list().iter().map(|name| record(&profiles, name)).collect();
    let schedulers = SchedulerKind::ALL.map(|it| Kind::Scheduler(site::of_kind(it).into()));
    let kinds = schedulers.into_iter().chain([Kind::LOCAL, Kind::Manager(Default::default())]);
    let types: Value = kinds.map(|it| json!({"name": it.name(), "keys": it.all_keys()})).collect();
    Ok(json!({"total": items.len(), "items": items, "types": types}))
}

pub fn one(call: &Call) -> Result<Value> {
    let (profiles, name) = named(call)?;
    Ok(joined(record(&profiles, &name), json!({"text": profiles.text(&name)?})))
}

pub fn create(call: &Call) -> Result<Value> {
    let (profiles, [name, content]) = (profiles(call)?, call.fields(["name", "text"])?);
    let name = text(name)?.trim();
    profiles.require_unused(name)?;
    profiles.store_text(name, text(content)?).map(|()| record(&profiles, name))
}

pub fn replace(call: &Call) -> Result<Value> {
    let ((profiles, name), [content]) = (named(call)?, call.fields(["text"])?);
    profiles.store_text(&name, text(content)?)?;
    call.center.reconnect(&name);
    Ok(Value::Null)
}

pub fn delete(call: &Call) -> Result<Value> {
    let (profiles, name) = named(call)?;
    profiles.delete(&name)?;
    call.center.reconnect(&name);
    Ok(Value::Null)
}

pub fn make_default(call: &Call) -> Result<Value> {
    named(call).and_then(|(profiles, name)| profiles.set_default(&name)).map(|()| Value::Null)
}

pub fn export(call: &Call) -> Result<Value> {
    let (profiles, name) = named(call)?;
    let (text, warnings) = warnings::during(|| profiles.shareable_text(&name, &Collector));
    Ok(
        json!({"text": text?, "warnings": warnings.into_iter().map(|it| it.message).collect::<Value>()}),
    )
}
