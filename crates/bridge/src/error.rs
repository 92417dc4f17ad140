//! How errors and panics cross between Rust and C++.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parhive_core::{Error, ErrorId};

/// An error that reaches C++ as an exception whose text is the identifier, a line break and the message.
pub struct Failure(Error);

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.0.id, self.0.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(cause: std::io::Error) -> Self {
        Self(parhive_transport::Payload::transfer_error(cause))
    }
}

pub type Outcome<T> = Result<T, Failure>;

/// Runs `work`, and turns a panic into an error. A panic that reached C++ would end Octave, and the
/// user's work with it.
pub fn guarded<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let message = "parhive has hit a bug of its own, printed above. Please report it.";
        Err(Error::new(ErrorId::Internal, message).into())
    })
}

/// The result of a call into C++. The error is only a placeholder: C++ has stored the real
/// exception, and throws it once Rust has returned.
pub fn checked(has_succeeded: bool) -> Result<(), Error> {
    if has_succeeded { Ok(()) } else { Err(Error::interrupted()) }
}
