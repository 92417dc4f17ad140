//! What a node gives every attempt that it runs.

use std::path::PathBuf;
use std::rc::Rc;

use parhive_core::model::{JobId, WorkerLocation};

use super::reports::Reports;
use super::values::Values;
use crate::spawner::Spawner;

pub struct Resources {
    /// Its worker's name is empty.
    pub location: WorkerLocation,
    pub scratch: PathBuf,
    pub values: Values,
    pub octave: Spawner,
    pub commands: Spawner,
    pub reports: Rc<Reports>,
}

impl Resources {
    pub fn location_of(&self, worker: &str) -> WorkerLocation {
        WorkerLocation { worker: worker.into(), ..self.location.clone() }
    }

    pub fn scratch_folder(&self, job: JobId) -> std::io::Result<tempfile::TempDir> {
        parhive_store::files::create_private_folder(&self.scratch)?;
        tempfile::TempDir::with_prefix_in(format!("job{job}-"), &self.scratch)
    }
}
