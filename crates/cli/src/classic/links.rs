//! `parhive link`

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use parhive_core::{Context, ErrorId, Result, fail};

use super::local;
use crate::installation::executable;
use crate::terminal;

/// The folder's old name, and its present one.
const FOLDERS: [&str; 2] = ["toolbox/distcomp/bin", "toolbox/parallel/bin"];

/// Link the classic admin commands under Octave's matlabroot, where old scripts look for them
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that gets toolbox/distcomp/bin [default: what matlabroot returns]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// The Octave to ask for its matlabroot
    #[arg(long, env = "OCTAVE", default_value = "octave")]
    octave: OsString,
    /// Remove the links
    #[arg(long)]
    remove: bool,
}

/// In Octave, `matlabroot` is another name for `OCTAVE_HOME`.
fn matlabroot(octave: OsString) -> Result<PathBuf> {
    let options = ["--no-window-system", "--norc", "--no-history", "--quiet"];
    let ask = || {
        let mut command = Command::new(&octave);
        let output =
            local::capture(command.args(options).args(["--eval", "puts (OCTAVE_HOME);"]), "")?;
        let root = PathBuf::from(OsString::from_vec(output.stdout));
        let failure = || io::Error::other(String::from_utf8_lossy(&output.stderr));
        (output.status.success() && root.is_absolute()).then_some(root).ok_or_else(failure)
    };
    let what = format!("'{}' does not tell its matlabroot", octave.display());
    ask().context(
        ErrorId::LinkNoOctave,
        what,
        "Name an Octave with --octave, or a folder with --root.",
    )
}

fn is_ours(link: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target.ends_with("parhive"))
}

/// `names` are those of the classic commands.
pub fn run(
    Arguments { root, octave, remove }: Arguments,
    names: impl Iterator<Item = &'static str>,
) -> Result<()> {
    let names: Vec<_> = names.chain([crate::admin::ALIAS]).collect();
    let (root, target) = (root.map_or_else(|| matlabroot(octave), Ok)?, executable()?);
    let folders = FOLDERS.map(|folder| root.join(folder));
    let mut links = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    if !remove && let Some(other) = links.find(|it| it.symlink_metadata().is_ok() && !is_ours(it)) {
        fail!(
            ErrorId::LinkOccupied,
            "{} is not a link to parhive. Move it away, or choose another --root.",
            other.display()
        );
    }
    for folder in &folders {
        let change = || {
            let links = || names.iter().map(|name| folder.join(name));
            links().filter(|link| is_ours(link)).try_for_each(fs::remove_file)?;
            if remove {
                // This ends at the first folder that holds anything else.
                folder.ancestors().take(3).try_for_each(fs::remove_dir).ok();
                return Ok(());
            }
            fs::create_dir_all(folder)?;
            links().try_for_each(|link| std::os::unix::fs::symlink(&target, link))
        };
        let what = format!("the links in {} cannot be changed", folder.display());
        change().context(ErrorId::LinkFailed, what, "Run this as a user who may write there.")?;
        let done = if remove { "Removed the links from" } else { "Linked the classic commands in" };
        terminal::print(format!("{done} {}\n", folder.display()));
    }
    Ok(())
}
