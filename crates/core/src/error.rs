//! The one error type, and the ways to make it.

mod id;

use std::fmt::{self, Display};

pub use crate::proto::Error;
pub use id::ErrorId;

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(id: ErrorId, message: impl Into<String>) -> Self {
        Self { id: id.to_string(), message: message.into() }
    }

    /// The user pressed Ctrl-C during a wait.
    pub fn interrupted() -> Self {
        Self::new(ErrorId::Interrupted, "interrupted")
    }

    /// `None` for the identifiers of users' code, of Octave, and of later releases.
    pub fn known_id(&self) -> Option<ErrorId> {
        self.id.parse().ok()
    }

    pub fn is(&self, id: ErrorId) -> bool {
        self.id == id.as_ref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with the given [`ErrorId`] and formatted message.
#[macro_export]
macro_rules! fail {
    ($id:expr, $($message:tt)+) => {
        return Err($crate::Error::new($id, format!($($message)+)))
    };
}

/// Turns a library's error into ours: "`what`: cause. `advice`".
pub trait Context<T> {
    fn context(self, id: ErrorId, what: impl Display, advice: &str) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, id: ErrorId, what: impl Display, advice: &str) -> Result<T> {
        self.map_err(|cause| {
            Error::new(id, format!("{what}: {}. {advice}", cause.to_string().trim_end()))
        })
    }
}
