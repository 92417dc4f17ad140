//! A batch scheduler, as a profile or a cluster object describes it.

/// The batch schedulers that parhive can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum SchedulerKind {
    Slurm = 0,
    Lsf = 1,
    PbsPro = 2,
    Torque = 3,
    GridEngine = 4,
    Generic = 5,
    /// The nodes that any scheduler has granted to this process already.
    Allocation = 6,
}

impl SchedulerKind {
    pub const ALL: [Self; 7] = [
        Self::Slurm,
        Self::Lsf,
        Self::PbsPro,
        Self::Torque,
        Self::GridEngine,
        Self::Generic,
        Self::Allocation,
    ];

    /// The value of the `Type` property.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Slurm => "Slurm",
            Self::Lsf => "LSF",
            Self::PbsPro => "PBSPro",
            Self::Torque => "Torque",
            Self::GridEngine => "GridEngine",
            Self::Generic => "Generic",
            Self::Allocation => "Allocation",
        }
    }

    /// The name to use in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::PbsPro => "PBS",
            Self::Torque => "TORQUE",
            Self::GridEngine => "Grid Engine",
            Self::Generic | Self::Allocation => "the scheduler",
            Self::Slurm | Self::Lsf => self.name(),
        }
    }
}

/// The settings of a scheduler's cluster. A zero or an empty string stands for the default.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SchedulerConfig {
    #[prost(enumeration = "SchedulerKind", tag = "1")]
    pub kind: i32,
    /// The name of the profile that it comes from.
    #[prost(string, tag = "2")]
    pub profile: String,
    /// `JobStorageLocation`, as a path on the machine that submits. It may begin with `~`.
    #[prost(bytes = "vec", tag = "3")]
    pub storage: Vec<u8>,
    /// `NumWorkers`: the most workers of one job.
    #[prost(uint32, tag = "4")]
    pub workers: u32,
    /// `NumThreads`, for each worker.
    #[prost(uint32, tag = "5")]
    pub threads: u32,
    #[prost(string, tag = "6")]
    pub submit_arguments: String,
    /// Replaces the scheduler's default options for asking for cores.
    #[prost(string, optional, tag = "7")]
    pub resource_template: Option<String>,
    #[prost(message, repeated, tag = "8")]
    pub additional_properties: Vec<AdditionalProperty>,
    /// Shell lines that run in each allocation before parhive starts.
    #[prost(string, repeated, tag = "9")]
    pub setup_lines: Vec<String>,
    /// An independent job's tasks are packed into at most this many allocations.
    #[prost(uint32, tag = "10")]
    pub allocations: u32,
    #[prost(uint32, tag = "11")]
    pub workers_per_allocation: u32,
    /// The machine to submit from, through ssh; empty for this one.
    #[prost(string, tag = "12")]
    pub cluster_host: String,
    /// The Octave program on the nodes.
    #[prost(string, tag = "13")]
    pub octave: String,
    /// Workers on different nodes exchange messages through MPI rather than TCP.
    #[prost(bool, tag = "14")]
    pub uses_mpi: bool,
    #[prost(string, tag = "15")]
    pub mpi_launcher: String,
    #[prost(string, tag = "16")]
    pub mpi_library: String,
    /// This and the next two commands describe a `Generic` scheduler.
    #[prost(string, tag = "17")]
    pub submit_command: String,
    #[prost(string, tag = "18")]
    pub status_command: String,
    #[prost(string, tag = "19")]
    pub cancel_command: String,
    /// The command that starts a process on another node of the allocation.
    #[prost(string, tag = "20")]
    pub node_command: String,
    /// Where a pool's private job manager listens.
    #[prost(string, tag = "21")]
    pub pool_address: String,
    /// `CommandTimeout`: how long one of the scheduler's commands may take.
    #[prost(uint32, tag = "22")]
    pub command_seconds: u32,
    /// Where `parhive` is on the `cluster_host`.
    #[prost(string, tag = "23")]
    pub remote_parhive: String,
}

/// One of the `AdditionalProperties`.
#[derive(Clone, PartialEq, prost::Message)]
pub struct AdditionalProperty {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub text: String,
    /// False if `text` stands for a number or a logical value.
    #[prost(bool, tag = "3")]
    pub is_text: bool,
}
