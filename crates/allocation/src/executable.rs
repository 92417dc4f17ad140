//! The `parhive` command that is running, which also starts the allocation's other processes.

/// Its path.
pub struct Executable(pub Vec<u8>);

impl Executable {
    pub(crate) fn programs(&self, octave: Vec<Vec<u8>>) -> parhive_node::Programs {
        parhive_node::Programs { octave, commands: vec![self.0.clone(), "command-template".into()] }
    }
}
