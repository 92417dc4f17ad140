//! Turns the nodes that a scheduler has granted into a private cluster, which ends with its one job
//! or pool. All that is here must run in a `LocalSet`.

mod executable;
mod fleet;
mod hub;
mod lead;
mod node;
mod plan;
mod pool;
mod run;

pub use executable::Executable;
pub use node::serve_as_node;
pub use pool::{serve_pool, start_nodes_of_pool};
pub use run::run;
