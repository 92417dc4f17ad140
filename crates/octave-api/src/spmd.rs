//! What an spmd block uses: its workers, Composites, messages and codistributors.

pub mod codistributor;
pub mod composite;
pub mod messages;
pub mod placement;
