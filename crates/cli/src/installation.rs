//! Finds this executable, and builds the command lines that start Octave with the package.

use std::ffi::OsString;
use std::path::PathBuf;

use parhive_core::{Context, ErrorId, Result};
use parhive_interp::host::Installation;
use parhive_node::Programs;
use parhive_store::files::as_bytes;

/// Each major version of Octave has its own list of a user's packages, which starts empty.
const LOAD: &str = "try, pkg load parhive; catch failure, \
    if (isempty (pkg ('list', 'parhive'))) error ('parhive:notInstalled', \
    \"parhive is not installed in Octave %s. Install it, as after each upgrade of Octave.\\n\", \
    version ()); end, rethrow (failure); end";

/// Octave code that loads the package and then runs `code`.
pub fn with_package(code: &str) -> String {
    format!("{LOAD}; {code}")
}

pub fn executable() -> Result<PathBuf> {
    std::env::current_exe().context(
        ErrorId::System,
        "parhive cannot find itself",
        parhive_sys::process::NO_EXECUTABLE_ADVICE,
    )
}

/// The command line that starts `octave` as a fork server.
pub fn fork_server_command(octave: OsString) -> Vec<OsString> {
    let options = ["--no-window-system", "--norc", "--no-history", "--no-line-editing", "--quiet"];
    let serve = with_package("__parhive__ ('serve')");
    [octave]
        .into_iter()
        .chain(options.into_iter().chain(["--eval", &serve]).map(Into::into))
        .collect()
}

/// Uses the Octave that `OCTAVE` names, or else `octave` from the PATH of the process that starts it.
pub fn installation() -> Result<Installation> {
    let octave = std::env::var_os("OCTAVE").unwrap_or_else(|| "octave".into());
    Ok(Installation { executable: executable()?, fork_server_command: fork_server_command(octave) })
}

pub fn programs(octave: &[OsString]) -> Result<Programs> {
    let commands = vec![as_bytes(executable()?), "command-template".into()];
    Ok(Programs { octave: octave.iter().map(as_bytes).collect(), commands })
}
