//! Turns the nodes that a scheduler has granted into a private cluster, which ends with its one job
//! or pool. All that is here must run in a `LocalSet`.

mod fleet;
mod hub;
mod lead;
mod node;
mod plan;
mod pool;
mod run;

pub use node::serve_as_node;
pub use pool::{serve_pool, start_nodes_of_pool};
pub use run::run;

/// The `parhive` command that is running.
pub struct Executable(pub Vec<u8>);

impl Executable {
    fn programs(&self, octave: Vec<Vec<u8>>) -> parhive_node::Programs {
        parhive_node::Programs { octave, commands: vec![self.0.clone(), "command-template".into()] }
    }
}
