//! The `parhive` command.

mod pool_node;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Parallel computing for GNU Octave
#[derive(Parser)]
#[command(name = "parhive", version)]
enum Command {
    Run(run::Arguments),
    /// Watch the workers of one local pool; started by Octave
    #[command(hide = true)]
    PoolNode,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(arguments) => run::run(arguments),
        Command::PoolNode => pool_node::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("parhive: {error} [{}]", error.id);
            ExitCode::FAILURE
        }
    }
}
