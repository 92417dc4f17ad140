//! Where settings and state live.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use parhive_core::{Context, ErrorId, Result, fail};

pub fn config() -> Result<PathBuf> {
    folder("XDG_CONFIG_HOME", ".config")
}

/// Where an admin puts profiles for all users.
pub fn site_config() -> PathBuf {
    env::var_os("PARHIVE_SITE").filter(|it| !it.is_empty()).unwrap_or("/etc/parhive".into()).into()
}

pub fn state() -> Result<PathBuf> {
    folder("XDG_STATE_HOME", ".local/state")
}

fn folder(xdg_variable: &str, under_home: &str) -> Result<PathBuf> {
    if let Some(all) = env::var_os("PARHIVE_HOME").filter(|path| !path.is_empty()) {
        return absolute(Path::new(&all));
    }
    // The XDG specification says to ignore a relative path.
    match env::var_os(xdg_variable).map(PathBuf::from).filter(|path| path.is_absolute()) {
        Some(base) => Ok(base.join("parhive")),
        None => Ok(home()?.join(under_home).join("parhive")),
    }
}

fn home() -> Result<PathBuf> {
    let Some(home) = env::home_dir() else {
        fail!(
            ErrorId::FolderNoHome,
            "this user has no home folder. Set PARHIVE_HOME to a folder to use."
        );
    };
    Ok(home)
}

/// The default `JobStorageLocation`.
pub fn local_storage() -> Result<PathBuf> {
    Ok(state()?.join("jobs").join("local"))
}

/// Resolves `~`, `..` and the current folder, as Octave's own file functions do.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let full = unresolved(path)?;
    let mut resolved = PathBuf::new();
    for part in full.components() {
        if part == Component::ParentDir {
            // The parent of a link is that of its target.
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    Ok(resolved)
}

fn unresolved(path: &Path) -> Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(home()?.join(rest)),
        Err(_) => std::path::absolute(path).context(
            ErrorId::FolderInvalid,
            format_args!("'{}' is not a usable path", path.display()),
            "Give a full path.",
        ),
    }
}

/// The full path of a storage folder, which may not exist yet.
pub fn storage_named(given: &Path) -> Result<PathBuf> {
    let path = absolute(given)?;
    if let Some(variable) = unexpanded_variable(given.as_os_str()).filter(|_| !path.is_dir()) {
        fail!(
            ErrorId::ClusterUnexpandedVariable,
            "the folder '{}' holds the unexpanded variable {variable}: Octave does not expand \
             variables in text. Build the name with getenv('{}') and fullfile.",
            given.display(),
            variable.trim_matches(['$', '%', '{', '}'])
        );
    }
    Ok(path)
}

/// Creates a storage folder if it is missing, and returns its full path.
pub fn create_storage(given: &Path) -> Result<PathBuf> {
    let path = storage_named(given)?;
    parhive_store::files::create_private_folder(&path).context(
        ErrorId::ClusterStorageLocation,
        format_args!("the JobStorageLocation '{}' cannot be created", path.display()),
        "Choose a folder that you may write to.",
    )?;
    Ok(path)
}

/// The first `$NAME`, `${NAME}` or `%NAME%`.
fn unexpanded_variable(path: &OsStr) -> Option<String> {
    let path = String::from_utf8_lossy(path.as_bytes());
    path.match_indices(['$', '%']).find_map(|(start, sign)| {
        let rest = &path[start + 1..];
        let (open, close) = match sign {
            "%" => ("", "%"),
            _ if rest.starts_with('{') => ("{", "}"),
            _ => ("", ""),
        };
        let rest = &rest[open.len()..];
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
        (is_name && rest[name.len()..].starts_with(close))
            .then(|| format!("{sign}{open}{name}{close}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_told_from_stray_signs() {
        let found = |path: &str| unexpanded_variable(OsStr::new(path));
        assert_eq!(found("$WORKDIR/jobs").unwrap(), "$WORKDIR");
        assert_eq!(found("/a$/${JOB_ID}x").unwrap(), "${JOB_ID}");
        assert_eq!(found("/é/%TEMP%").unwrap(), "%TEMP%");
        assert_eq!([found("/100%/$5"), found("/a%20b%20c"), found("x$")], [None, None, None]);
    }
}
