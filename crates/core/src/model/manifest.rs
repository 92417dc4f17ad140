//! The list of a client's code files, by which a node tells whether its own copies are the same.

use prost::Message;

/// What the client's code folders held at submission, including files that were not copied. It
/// travels in the archive of attached files, as [`Manifest::FILE`].
#[derive(Clone, PartialEq, Message)]
pub struct Manifest {
    /// The boot id of the client's machine.
    #[prost(bytes = "vec", tag = "1")]
    pub machine: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub toolboxes: Vec<Toolbox>,
    /// A pool's workers see later edits on the client, and a job's do not.
    #[prost(bool, tag = "3")]
    pub is_pool: bool,
}

impl Manifest {
    pub const FILE: &str = ".parhive-manifest";

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }
}

/// A folder of the client's path, with everything below it except other such folders.
#[derive(Clone, PartialEq, Message)]
pub struct Toolbox {
    #[prost(message, required, tag = "1")]
    pub root: ManifestEntry,
    /// Each folder comes before its content.
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<ManifestEntry>,
    /// The device, inode and creation time together identify the folder.
    #[prost(uint64, tag = "3")]
    pub device: u64,
    #[prost(uint64, tag = "4")]
    pub inode: u64,
    /// 0 if the file system keeps no creation time.
    #[prost(int64, tag = "5")]
    pub created: i64,
    /// The folder is above one on the path, and lists only the files that the code names.
    #[prost(bool, tag = "6")]
    pub is_parent: bool,
    /// The folder comes after Octave's own on the path.
    #[prost(bool, tag = "7")]
    pub is_last: bool,
}

/// A file or folder on the client.
#[derive(Clone, PartialEq, Message)]
pub struct ManifestEntry {
    #[prost(bytes = "vec", tag = "1")]
    pub path: Vec<u8>,
    /// `st_mode`, including the file's type.
    #[prost(uint32, tag = "2")]
    pub mode: u32,
    #[prost(uint64, tag = "3")]
    pub size: u64,
    /// The mtime, in nanoseconds.
    #[prost(int64, tag = "4")]
    pub modified: i64,
    /// The ctime, in nanoseconds.
    #[prost(int64, tag = "5")]
    pub changed: i64,
    /// The hash of a file that was not copied, so that a node can recognise its own copy. It may be
    /// empty.
    #[prost(bytes = "vec", tag = "6")]
    pub digest: Vec<u8>,
    /// The file is in the archive.
    #[prost(bool, tag = "7")]
    pub is_copied: bool,
    /// The job's code names this file.
    #[prost(bool, tag = "8")]
    pub is_needed: bool,
    /// A file is itself one of the `AttachedFiles`. A folder is one of them, or lies inside one.
    #[prost(bool, tag = "9")]
    pub is_attached: bool,
    /// It is a folder whose content is not listed.
    #[prost(bool, tag = "10")]
    pub is_unlisted: bool,
}

impl ManifestEntry {
    pub fn is_folder(&self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }

    pub fn name(&self) -> &[u8] {
        self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Whether Octave runs or loads this file.
    pub fn is_code(&self) -> bool {
        let is_hook = matches!(self.name(), b"PKG_ADD" | b"PKG_DEL" | b".oct-config");
        !self.is_folder() && (self.path.ends_with(b".m") || is_hook || self.is_compiled())
    }

    pub fn is_compiled(&self) -> bool {
        self.path.ends_with(b".mex") || self.path.ends_with(b".oct") || self.is_library()
    }

    pub fn is_library(&self) -> bool {
        !self.is_folder()
            && self.name().split(|&byte| byte == b'.').skip(1).any(|part| part == b"so")
    }
}
