//! `parhive pool-node`

use parhive_core::{Context, Result};
use parhive_wire::Link;

pub fn run() -> Result<()> {
    Link::from_parent().and_then(parhive_node::supervise).context(
        "node:failed",
        "the pool's node failed",
        "Only Octave starts this command: use parpool.",
    )
}
