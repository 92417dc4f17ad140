//! `parhive join`

use std::io::{BufRead, IsTerminal, Read, stdin};
use std::os::unix::process::CommandExt;
use std::process::Command;

use parhive_config::profiles::Profiles;
use parhive_core::{Context, ErrorId, Result};
use parhive_jobs::Cluster;
use parhive_protocol::{Access, Role};

use crate::installation::executable;
use crate::terminal::{self, Terminal};

const MAX_TICKET_BYTES: u64 = 64 << 10;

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

/// Email wraps long lines, so this reads until it has a whole ticket.
fn read_ticket() -> std::io::Result<String> {
    let (is_typed, mut ticket) = (stdin().is_terminal(), String::new());
    if is_typed {
        terminal::remark("Paste the ticket, and press Enter:");
    }
    for line in stdin().lock().take(MAX_TICKET_BYTES).lines() {
        let line = line?;
        ticket += &line;
        if Access::from_ticket(&ticket).is_ok() || is_typed && line.is_empty() {
            break;
        }
    }
    Ok(ticket)
}

pub fn run(Arguments { mut ticket, name, workers }: Arguments) -> Result<()> {
    if ticket == "-" {
        let advice = "Save it as plain UTF-8 text.";
        ticket =
            read_ticket().context(ErrorId::TicketInvalid, "the ticket cannot be read", advice)?;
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
    Err(failure).context(ErrorId::System, "the node cannot be started", "Run: parhive node start")
}
