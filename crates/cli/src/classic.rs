//! The admin commands of MATLAB's cluster server. Each is a link to `parhive`, which chooses the
//! command by the link's name.

mod flags;
mod hosts;
mod job_manager;
pub mod links;
mod local;
mod mdce;
mod nodestatus;
mod record;
mod ssh;
mod start_worker;
mod stop_worker;

use std::ffi::OsString;
use std::path::Path;

use clap::builder::PossibleValuesParser;
use flags::{ClassicCommand, Invocation};
use parhive_core::{ErrorId, Result, fail};

use crate::terminal;

static COMMANDS: [ClassicCommand; 7] = [
    mdce::COMMAND,
    ClassicCommand { name: "mjs", ..mdce::COMMAND },
    job_manager::START,
    job_manager::STOP,
    start_worker::COMMAND,
    stop_worker::COMMAND,
    nodestatus::COMMAND,
];

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.name)
}

/// Each command's name and manual page.
pub fn man_pages(source: &str) -> impl Iterator<Item = (&'static str, String)> {
    COMMANDS.iter().map(move |command| (command.name, flags::man_page(command, source)))
}

/// Run one of the classic admin commands, as its link does
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    name: String,
    /// Its flags; -help lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

impl Arguments {
    /// `None` unless the executable was called by a classic name.
    pub fn of_this_process() -> Option<Self> {
        let mut words = std::env::args_os();
        let called = words.next()?;
        let name = names().find(|name| Path::new(&called).ends_with(name))?;
        Some(Self { name: name.into(), words: words.collect() })
    }
}

pub fn run(Arguments { name, words }: Arguments) -> Result<()> {
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        fail!(ErrorId::Usage, "there is no classic command '{name}'. See: parhive classic --help");
    };
    let call = Invocation::parse(command, words)?;
    if call.has(flags::HELP) {
        terminal::print(flags::help(command));
        return Ok(());
    }
    (command.run)(&call)
}
