//! The small files that users may write themselves: settings, profiles and credentials.

use std::io::ErrorKind;
use std::path::Path;

use parhive_core::{Context, Error, ErrorId, Result, fail};
use parhive_interp::value::Value;
use parhive_store::files;
use toml::de::DeTable;

const FORMAT_VERSION: u8 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Document {
    /// The file's name, for messages.
    origin: String,
    text: String,
    entries: toml::Table,
}

fn convert(value: &toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => Value::Logical(*flag),
        toml::Value::Integer(number) => Value::from(*number as f64),
        toml::Value::Float(number) => Value::from(*number),
        toml::Value::String(text) => Value::from(text.as_str()),
        toml::Value::Array(items) => Value::Cell(items.iter().map(convert).collect()),
        toml::Value::Table(table) => {
            Value::Struct(table.iter().map(|(key, it)| (key.clone(), convert(it))).collect())
        }
        // A wall time that lacks its quotes.
        toml::Value::Datetime(time) => time.to_string().into(),
    }
}

pub fn to_toml(value: &Value) -> toml::Value {
    let number = |&it: &f64| if it.fract() == 0.0 { (it as i64).into() } else { it.into() };
    match value {
        Value::Logical(flag) => (*flag).into(),
        Value::Numbers(one) if one.len() == 1 => number(&one[0]),
        Value::Numbers(all) => toml::Value::Array(all.iter().map(number).collect()),
        Value::Cell(items) => toml::Value::Array(items.iter().map(to_toml).collect()),
        Value::Struct(fields) => {
            toml::Value::Table(fields.iter().map(|(key, it)| (key.clone(), to_toml(it))).collect())
        }
        _ => value.text().unwrap_or_default().into(),
    }
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FileKind {
    Settings,
    Profile,
    Credentials,
}

impl FileKind {
    fn version_id(self) -> ErrorId {
        match self {
            Self::Settings => ErrorId::SettingsVersion,
            Self::Profile => ErrorId::ProfileVersion,
            Self::Credentials => ErrorId::CredentialsVersion,
        }
    }

    fn unreadable_id(self) -> ErrorId {
        match self {
            Self::Settings => ErrorId::SettingsUnreadable,
            Self::Profile => ErrorId::ProfileUnreadable,
            Self::Credentials => ErrorId::CredentialsUnreadable,
        }
    }
}

fn check_version(kind: FileKind, version: &Value) -> Result<()> {
    if version.number() != Some(FORMAT_VERSION.into()) {
        fail!(
            kind.version_id(),
            "this parhive reads version {FORMAT_VERSION} of this file, not {version}. Upgrade it."
        );
    }
    Ok(())
}

fn unreadable<T, E: std::fmt::Display>(
    outcome: std::result::Result<T, E>,
    (origin, kind): (&str, FileKind),
    advice: &str,
) -> Result<T> {
    let what = format!("the {kind} in {origin} cannot be read");
    outcome.context(kind.unreadable_id(), what, advice)
}

impl Document {
    /// A missing file is empty.
    pub fn open(file: &Path, kind: FileKind) -> Result<Self> {
        let origin = file.display().to_string();
        if file.metadata().is_ok_and(|about| about.len() > MAX_FILE_BYTES) {
            return unreadable(Err("it is over 1 MB"), (&origin, kind), "Is it the right file?");
        }
        let text = match std::fs::read_to_string(file) {
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                String::new()
            }
            read => unreadable(read, (&origin, kind), "Save the file as UTF-8.")?,
        };
        Self::parse(origin, text, kind)
    }

    pub fn parse(origin: String, text: String, kind: FileKind) -> Result<Self> {
        let entries = unreadable(text.parse(), (&origin, kind), "Mend that line.")?;
        let mut document = Self { origin, text, entries };
        // Check the version first: a newer file's other keys need not make sense here.
        document.with("version", |version| check_version(kind, version))?;
        document.entries.retain(|key, _| !key.eq_ignore_ascii_case("version"));
        Ok(document)
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Prefixes `error` with the file and line of the nested key `path`.
    pub fn with_line(&self, path: &[&str], error: Error) -> Error {
        let root = DeTable::parse(&self.text).map(|it| it.into_inner()).unwrap_or_default();
        let (mut table, mut start) = (Some(&root), 0);
        for name in path {
            let found = table
                .and_then(|it| it.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(name)));
            start = found.map_or(start, |(key, _)| key.span().start);
            table = found.and_then(|(_, value)| value.get_ref().as_table());
        }
        let line = self.text[..start].matches('\n').count() + 1;
        Error { message: format!("{}:{line}: {error}", self.origin), ..error }
    }

    /// Applies `read` to the value of `key`, in any letter case. `None` if the key is absent.
    pub fn with<T>(&self, key: &str, read: impl FnOnce(&Value) -> Result<T>) -> Result<Option<T>> {
        let found = self.entries.iter().find(|(it, _)| it.eq_ignore_ascii_case(key));
        found.map(|(_, it)| read(&convert(it)).map_err(|it| self.with_line(&[key], it))).transpose()
    }

    /// Passes each key but the version to `apply`, whose error gets the line.
    pub fn each(&self, mut apply: impl FnMut(&str, &Value) -> Result<()>) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        for (key, value) in &self.entries {
            let applied = match seen.insert(key.to_lowercase()) {
                true => apply(key, &convert(value)),
                false => {
                    Err(Error::new(ErrorId::Usage, format!("{key} is given twice. Remove one.")))
                }
            };
            applied.map_err(|error| self.with_line(&[key], error))?;
        }
        Ok(())
    }
}

pub fn read(
    file: &Path,
    kind: FileKind,
    apply: impl FnMut(&str, &Value) -> Result<()>,
) -> Result<()> {
    Document::open(file, kind)?.each(apply)
}

/// The file's entries, unchecked; none if it cannot be read.
pub fn entries(file: &Path) -> toml::Table {
    std::fs::read_to_string(file).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub fn text<'a>(entries: impl IntoIterator<Item = (&'a str, toml::Value)>) -> String {
    let lines: String =
        entries.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    format!("version = {FORMAT_VERSION}\n{lines}")
}

/// Only this user can read the file. One that would not change is left alone.
pub fn write<'a>(
    file: &Path,
    entries: impl IntoIterator<Item = (&'a str, toml::Value)>,
) -> Result<()> {
    replace(file, &text(entries))
}

/// As [`write`]. A file of a newer version is refused.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    if let Err(error) = Document::open(file, FileKind::Profile)
        && error.is(ErrorId::ProfileVersion)
    {
        return Err(error);
    } else if std::fs::read(file).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    files::replace(file, text.as_bytes()).map_err(|cause| files::failure(file, cause))
}
