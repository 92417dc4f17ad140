//! `parhive completions`

use clap_complete::Shell;
use parhive_core::Result;

use crate::terminal;

/// Print a shell's completion script; for bash, run: source <(parhive completions bash)
#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments, parhive: clap::Command) -> Result<()> {
    // The scripts would offer the hidden commands too.
    let public = parhive.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("parhive").version(env!("CARGO_PKG_VERSION")).subcommands(public);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "parhive", &mut script);
    terminal::print(script);
    Ok(())
}
