//! Asks a node's Octave for its version and packages.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use parhive_core::model::NodeProperties;
use parhive_core::{Context, ErrorId, Result};

const QUERY: &str = r#"printf ("\nparhive: octave %s\n", version ());
printf ("parhive: functions %s\n", __octave_config_info__ ("fcnfiledir"));
for it = pkg ("list"), printf ("parhive: %s %s\n", it{1}.name, it{1}.version); end"#;

pub struct Inventory {
    pub properties: NodeProperties,
    /// The folder of Octave's own functions. It is named for the version, so an upgrade removes it.
    pub functions: PathBuf,
}

/// The last word of `octave_command` is the code to run, which the query replaces. The query starts
/// at once, before the future is awaited.
pub fn complete(
    octave_command: &[Vec<u8>],
    properties: NodeProperties,
) -> impl Future<Output = Result<Inventory>> + use<> {
    let mut words = octave_command
        .iter()
        .take(octave_command.len().saturating_sub(1))
        .map(|it| OsStr::from_bytes(it));
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).arg(QUERY).current_dir("/").stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let asked = tokio::task::spawn_blocking(move || {
        parhive_sys::descriptors::spawn(&mut command)?.wait_with_output()
    });
    async move {
        let answer = asked.await.unwrap_or_else(|cause| Err(cause.into())).context(
            ErrorId::NodeNoOctave,
            "Octave cannot be started",
            "Install it, or name another with --octave.",
        )?;
        let answer = String::from_utf8_lossy(&answer.stdout);
        let facts =
            answer.lines().filter_map(|line| line.strip_prefix("parhive: ")?.split_once(' '));
        let mut facts = facts.map(|(name, version)| (name.to_lowercase(), version.to_string()));
        let octave = facts.next().unwrap_or_default().1;
        let functions = facts.next().unwrap_or_default().1.into();
        Ok(Inventory {
            properties: NodeProperties { octave, packages: facts.collect(), ..properties },
            functions,
        })
    }
}
