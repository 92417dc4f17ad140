//! TODO

pub mod dates;
pub mod host;
pub mod interpreter;
pub mod kept;
pub mod object;
pub mod role;
pub mod value;
