//! `parhive join`

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Command;

use parhive_client::cluster::Cluster;
use parhive_client::profiles::Profiles;
use parhive_core::{Context, Result};
use parhive_wire::{Access, Role};

use crate::selection::executable;
use crate::terminal::{self, Terminal};

const LONGEST_TICKET: u64 = 64 << 10;

/// Save the profile and the credentials in a ticket from `parhive invite`
#[derive(clap::Args)]
pub struct Arguments {
    /// The ticket, or - to read it from standard input, where other users cannot see it
    ticket: String,
    /// The profile's name [default: the job manager's]
    #[arg(long)]
    name: Option<String>,
    /// Then start a node with this many workers, in the background
    #[arg(long)]
    workers: Option<u32>,
}

pub fn run(Arguments { mut ticket, name, workers }: Arguments) -> Result<()> {
    if ticket == "-" {
        ticket.clear();
        let read = std::io::stdin().take(LONGEST_TICKET).read_to_string(&mut ticket);
        read.context(
            "ticket:invalid",
            "the ticket cannot be read",
            "Save it as plain UTF-8 text.",
        )?;
    }
    let access = Access::from_ticket(&ticket)?;
    let (role, user) = Cluster::manager(access.clone(), &Terminal).account()?;
    let name = name.unwrap_or_else(|| access.name.clone());
    if Profiles::of_user()?.save(&name, &access, role)? {
        terminal::remark(&format!("The profile {name} was another job manager's."));
    }
    let quoted = shlex::try_quote(&name).unwrap_or_default();
    let next = match (role, workers) {
        (_, Some(_)) => String::new(),
        (Role::Node, _) => format!(" Next, run: parhive node start --cluster {quoted}"),
        _ => format!(" In Octave, use: parcluster ('{name}')"),
    };
    terminal::print(format!("Saved the profile {name}, for the {} {user}.{next}\n", role.name()));
    let Some(workers) = workers else { return Ok(()) };
    // A new command line keeps the ticket out of the list of processes.
    let options =
        ["node", "start", "--detach", "--cluster", &name, "--workers", &workers.to_string()];
    let failure = Command::new(executable()?).args(options).exec();
    Err(failure).context("system", "the node cannot be started", "Run: parhive node start")
}
