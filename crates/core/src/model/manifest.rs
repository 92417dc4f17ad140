//! The list of a client's code files, by which a node tells whether its own copies are the same.

pub use crate::proto::{Manifest, ManifestEntry, Toolbox};
use prost::Message;

impl Manifest {
    pub const FILE: &str = ".parhive-manifest";

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }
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
