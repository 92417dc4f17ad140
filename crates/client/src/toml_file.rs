//! The small files that users may write themselves: settings, profiles and credentials.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use parhive_core::{Context, Error, Result, fail};
use parhive_store::files;
use toml::Spanned;

use crate::api::Value;

const FORMAT_VERSION: u8 = 1;

fn convert(value: &toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => Value::Logical(*flag),
        toml::Value::Integer(number) => Value::from(*number as f64),
        toml::Value::Float(number) => Value::from(*number),
        toml::Value::String(text) => Value::from(text.as_str()),
        toml::Value::Array(items) => Value::Cell(items.iter().map(convert).collect()),
        other => Value::Other(other.type_str().into()),
    }
}

fn check_version(kind: &str, version: &Value) -> Result<()> {
    if version.number() != Some(FORMAT_VERSION.into()) {
        fail!(
            &format!("{kind}:version"),
            "this parhive reads version {FORMAT_VERSION} of this file, not {version}. Upgrade it."
        );
    }
    Ok(())
}

/// Passes each key but the version to `apply`, whose error gets the line. A missing file is empty.
pub fn read(
    file: &Path,
    kind: &str,
    mut apply: impl FnMut(&str, &Value) -> Result<()>,
) -> Result<()> {
    let (id, what) =
        (format!("{kind}:unreadable"), format!("the {kind} in {} cannot be read", file.display()));
    let text = match std::fs::read_to_string(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(());
        }
        read => read.context(&id, &what, "Save the file as UTF-8.")?,
    };
    let entries: BTreeMap<Spanned<String>, toml::Value> =
        toml::from_str(&text).context(&id, &what, "Mend that line.")?;
    let is_version = |key: &Spanned<String>| key.get_ref().eq_ignore_ascii_case("version");
    let (version, entries): (Vec<_>, Vec<_>) = entries.iter().partition(|(key, _)| is_version(key));
    // The version comes first: a newer file's other keys need not make sense here.
    for (key, value) in version.into_iter().chain(entries) {
        let applied = match is_version(key) {
            true => check_version(kind, &convert(value)),
            false => apply(key.get_ref(), &convert(value)),
        };
        applied.map_err(|error| {
            let line = text[..key.span().start].matches('\n').count() + 1;
            Error { message: format!("{}:{line}: {error}", file.display()), ..error }
        })?;
    }
    Ok(())
}

/// What a file that is about to be written again holds now; nothing if it cannot be read.
pub fn entries(file: &Path) -> toml::Table {
    std::fs::read_to_string(file).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Only this user can read the file. One that would not change is left alone.
pub fn write<'a>(
    file: &Path,
    entries: impl IntoIterator<Item = (&'a str, toml::Value)>,
) -> Result<()> {
    let lines: String =
        entries.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    let text = format!("version = {FORMAT_VERSION}\n{lines}");
    if std::fs::read(file).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    files::replace(file, text.as_bytes()).map_err(|cause| files::failure(file, cause))
}
