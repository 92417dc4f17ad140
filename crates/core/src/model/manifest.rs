use prost::Message;

/// What the client's code folders held at submission, whether it was copied or not. It travels
/// among the copies, under [`Manifest::FILE`].
#[derive(Clone, PartialEq, Message)]
pub struct Manifest {
    /// The boot id of the client's machine.
    #[prost(bytes = "vec", tag = "1")]
    pub machine: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub toolboxes: Vec<Toolbox>,
    /// A pool follows its client's edits, and a job does not.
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

/// A folder of the client's path, and what lies below it short of the next such folder.
#[derive(Clone, PartialEq, Message)]
pub struct Toolbox {
    #[prost(message, required, tag = "1")]
    pub root: Entry,
    /// Each folder comes before its content.
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<Entry>,
    /// These three identify the folder. The time is 0 where the file system keeps none.
    #[prost(uint64, tag = "3")]
    pub device: u64,
    #[prost(uint64, tag = "4")]
    pub inode: u64,
    #[prost(int64, tag = "5")]
    pub created: i64,
    /// It is above a folder of the path, and lists only what the code names.
    #[prost(bool, tag = "6")]
    pub is_parent: bool,
    /// It comes after Octave's own folders on the path.
    #[prost(bool, tag = "7")]
    pub is_last: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(bytes = "vec", tag = "1")]
    pub path: Vec<u8>,
    /// As `stat` gives it, with the type.
    #[prost(uint32, tag = "2")]
    pub mode: u32,
    #[prost(uint64, tag = "3")]
    pub size: u64,
    /// The mtime and the ctime, in nanoseconds.
    #[prost(int64, tag = "4")]
    pub modified: i64,
    #[prost(int64, tag = "5")]
    pub changed: i64,
    /// Of a file that was not copied, so that a node can recognise its own. It may be empty.
    #[prost(bytes = "vec", tag = "6")]
    pub digest: Vec<u8>,
    #[prost(bool, tag = "7")]
    pub is_copied: bool,
    /// The code names it.
    #[prost(bool, tag = "8")]
    pub is_needed: bool,
    /// Of a file: it is one of the `AttachedFiles` itself. Of a folder: it is one, or lies in one.
    #[prost(bool, tag = "9")]
    pub is_attached: bool,
    /// It is a folder whose content is not listed.
    #[prost(bool, tag = "10")]
    pub is_unlisted: bool,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }

    pub fn name(&self) -> &[u8] {
        self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Octave runs or loads it.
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
