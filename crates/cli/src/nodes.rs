//! `parhive nodes`

use parhive_core::Result;
use parhive_report::records::NodeSlotsJson;
use parhive_report::tables;

use crate::selection::ClusterArgs;
use crate::terminal;

/// List a job manager's nodes
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    /// Print JSON, with each worker
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { selection, json }: Arguments) -> Result<()> {
    let cluster = selection.manager()?.status()?;
    match json {
        true => terminal::print_json_array(cluster.nodes.iter().map(NodeSlotsJson::new)),
        false => terminal::print(tables::nodes(&cluster)),
    }
    Ok(())
}
