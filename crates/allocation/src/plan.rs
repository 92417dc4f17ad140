//! What the processes of one allocation tell each other, through a folder that all its nodes share.

use std::path::{Path, PathBuf};

use parhive_core::model::{JobId, SchedulerConfig};
use parhive_core::{Context, Error, ErrorId, Result};
use parhive_protocol::Access;
use parhive_schedulers::JobScript;
use parhive_store::files;
use prost::Message;

/// The plan holds a token, so only its user may read the file.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Plan {
    #[prost(message, required, tag = "1")]
    pub manager: Access,
    #[prost(message, required, tag = "2")]
    pub site: SchedulerConfig,
    /// The command that starts a fork server.
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub octave: Vec<Vec<u8>>,
    #[prost(uint32, tag = "4")]
    pub workers: u32,
    /// `threads` and `memory` are for each worker.
    #[prost(uint32, tag = "5")]
    pub threads: u32,
    #[prost(uint64, tag = "6")]
    pub memory: u64,
    /// The most workers on one node; 0 for any.
    #[prost(uint32, tag = "7")]
    pub per_node: u32,
    /// `storage` and `job` are empty for a pool.
    #[prost(bytes = "vec", tag = "8")]
    pub storage: Vec<u8>,
    #[prost(uint64, tag = "9")]
    pub job: JobId,
    /// `nodes` and `mpi_libraries` are filled in once the nodes are known.
    #[prost(message, repeated, tag = "10")]
    pub nodes: Vec<PlannedNode>,
    #[prost(string, repeated, tag = "11")]
    pub mpi_libraries: Vec<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PlannedNode {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(uint32, tag = "2")]
    pub workers: u32,
}

#[derive(Clone)]
pub struct PlanFolder(pub PathBuf);

fn write(file: &Path, message: &impl Message) -> Result<()> {
    files::replace(file, &message.encode_to_vec()).map_err(|cause| files::failure(file, cause))
}

impl PlanFolder {
    pub fn write(&self, plan: &Plan) -> Result<()> {
        write(&self.0.join("plan"), plan)
    }

    pub fn read(&self) -> Result<Plan> {
        let file = self.0.join("plan");
        std::fs::read(&file).and_then(|bytes| Ok(Plan::decode(&bytes[..])?)).context(
            ErrorId::AllocationNotShared,
            format_args!(
                "{} cannot be read on {}",
                file.display(),
                parhive_sys::machine::host_name()
            ),
            "Choose a JobStorageLocation that all the cluster's nodes share.",
        )
    }

    /// Stores the first error. Without it, the waiting process would learn only that this one has
    /// ended.
    pub fn report(&self, error: &Error) {
        if self.0.is_dir() && self.failure().is_none() {
            write(&self.0.join("failure"), error).ok();
        }
    }

    pub fn failure(&self) -> Option<Error> {
        Error::decode(&std::fs::read(self.0.join("failure")).ok()?[..]).ok()
    }

    pub fn log(&self) -> PathBuf {
        self.0.join(JobScript::log_name(1))
    }
}
