//! The command that runs `parhive` on another machine, through the user's own ssh.

use std::path::{Path, PathBuf};
use std::process::Command;

use parhive_core::{Context, ErrorId, Result};

/// Extends the PATH, since a shell that ssh starts seldom has the folders of `make install` on it.
/// The first argument holds more folders to try.
const LAUNCH: &str = r#"PATH="$PATH:$HOME/.local/bin$1"; shift; exec "$@""#;
pub const SSH_FAILED: i32 = 255;
pub const NOT_FOUND: i32 = 127;

/// The folders of parhive and Octave on this machine, each after a colon. A cluster's other
/// machines tend to have them in the same places.
pub fn own_folders(parhive: &Path) -> String {
    let octave = PathBuf::from(std::env::var_os("OCTAVE").unwrap_or_else(|| "octave".into()));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let octave = std::env::split_paths(&path).map(|it| it.join(&octave)).find(|it| it.is_file());
    let programs = [Some(parhive.to_path_buf()), octave].into_iter().flatten();
    let folder = |program: &Path| Some(format!(":{}", program.parent()?.to_str()?));
    programs.filter(|program| program.is_absolute()).filter_map(|it| folder(&it)).collect()
}

/// The user's own shell may be csh, so `shell` names another, with its option for a command.
pub fn command(
    (host, options): (&str, &[&str]),
    [shell, option]: [&str; 2],
    folders: &str,
    words: &[&str],
) -> Result<Command> {
    let words = [shell, option, LAUNCH, shell, folders].into_iter().chain(words.iter().copied());
    let line =
        shlex::try_join(words).context(ErrorId::Usage, "a word cannot be sent", "Retype it.")?;
    let mut ssh = Command::new("ssh");
    ssh.args(["-T", "-oServerAliveInterval=10"]).args(options).args(["--", host, &line]);
    Ok(ssh)
}
