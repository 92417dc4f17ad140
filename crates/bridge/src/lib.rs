//! The interface that the `.oct` file links. It converts types, and decides nothing.

mod api;
mod array;
mod block;
mod broadcasts;
mod callbacks;
mod environment;
mod ffi;
mod host;
mod payload;
mod place;
mod plan;
mod run;
mod state;
mod worker;

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parhive_core::{Error, ErrorId};

/// Reaches C++ as an exception whose text is the identifier, a line break and the message.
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
        Self(parhive_transport::Payload::no_room(cause))
    }
}

type Outcome<T> = Result<T, Failure>;

/// A panic that reached C++ would end Octave, and the user's work with it.
fn guarded<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let message = "parhive has hit a bug of its own, printed above. Please report it.";
        Err(Error::new(ErrorId::Internal, message).into())
    })
}
