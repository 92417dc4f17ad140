//! Temporaries and the loop variable stay on the workers. Finds the code that expects them back.

use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, uses_around};

pub struct Afterwards {
    /// The first lost variable that is read before it is set, and how.
    pub stale_read: Option<String>,
    /// The variables that may still be unset when the code ends.
    pub still_lost: Vec<String>,
}

/// Follows `lost` through `code`: a function or block that holds a `ThisLoop`.
pub fn follow(code: &Node, lost: &[String]) -> Afterwards {
    let (body, outputs) = match (code.kind, &code.children[..]) {
        (Kind::Function, [outputs, _, body, ..]) => (body, outputs.declared_names().collect()),
        _ => (code, Names::new()),
    };
    let (uses, at_end) = uses_around(body, lost.iter().map(String::as_str).collect());
    let read = uses.iter().find(|place| place.maybe_unset && place.access != Access::Set);
    let stale_read =
        read.map(|place| format!("'{}' is read at line {}", place.name, place.line())).or_else(
            || outputs.intersection(&at_end).next().map(|name| format!("'{name}' is returned")),
        );
    Afterwards { stale_read, still_lost: at_end.into_iter().map(String::from).collect() }
}
