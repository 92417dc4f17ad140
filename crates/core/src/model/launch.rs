//! The client's files, path and settings, as they travel with a job.

use super::Blob;

/// What a job takes from its client at submission. Paths are the client's, and absolute.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Launch {
    /// A tar archive of the attached files, each under its own path.
    #[prost(message, optional, tag = "1")]
    pub files: Option<Blob>,
    /// The files and folders in the archive that the user named.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub attached: Vec<Vec<u8>>,
    /// The code in the archive that was attached automatically, in the order of the client's path.
    #[prost(message, repeated, tag = "3")]
    pub code: Vec<CodeFolder>,
    /// Where tasks start, if a node has this folder.
    #[prost(bytes = "vec", tag = "4")]
    pub folder: Vec<u8>,
    /// The job's `AdditionalPaths`.
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub additional_paths: Vec<Vec<u8>>,
    /// The user's own folders on the client's path. A node uses those that it has.
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub client_path: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "7")]
    pub variables: Vec<Variable>,
    /// The client's packages, settings and command-line functions, as an Octave value.
    #[prost(message, optional, tag = "8")]
    pub interpreter: Option<Blob>,
    /// Threads for each worker.
    #[prost(uint32, tag = "9")]
    pub threads: u32,
    /// The largest size of the pool that the lead task opens; 0 for none.
    #[prost(uint32, tag = "10")]
    pub pool_size: u32,
    /// The bytes that each task may use; 0 for any.
    #[prost(uint64, tag = "11")]
    pub memory: u64,
}

/// A folder of the client's path, and the files in or below it that the job needs.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CodeFolder {
    #[prost(bytes = "vec", tag = "1")]
    pub folder: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub files: Vec<Vec<u8>>,
}

/// An environment variable.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Variable {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}
