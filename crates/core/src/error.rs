use std::fmt::{self, Display};

/// A failure as the user reads it: an Octave identifier, and the cause with the way out.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Error {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// `id` is the identifier without its leading `parhive:`.
    pub fn new(id: &str, message: impl Into<String>) -> Self {
        Self { id: format!("parhive:{id}"), message: message.into() }
    }

    /// The user pressed Ctrl-C during a wait.
    pub fn interrupted() -> Self {
        Self::new("interrupted", "interrupted")
    }

    pub fn is(&self, id: &str) -> bool {
        self.id.strip_prefix("parhive:") == Some(id)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with the given identifier and formatted message.
#[macro_export]
macro_rules! fail {
    ($id:expr, $($message:tt)+) => {
        return Err($crate::Error::new($id, format!($($message)+)))
    };
}

/// Turns a library's error into ours: "`what`: cause. `advice`".
pub trait Context<T> {
    fn context(self, id: &str, what: impl Display, advice: &str) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, id: &str, what: impl Display, advice: &str) -> Result<T> {
        self.map_err(|cause| {
            Error::new(id, format!("{what}: {}. {advice}", cause.to_string().trim_end()))
        })
    }
}
