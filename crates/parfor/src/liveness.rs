//! Finds the temporaries of a loop that the code after it reads.

use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, uses_around};

pub struct LaterRead {
    pub name: String,
    /// Such as "is read at line 7".
    pub how: String,
}

pub struct LaterUses {
    /// The first read of each variable before it is set again.
    pub reads: Vec<LaterRead>,
    /// The variables that unknown code, such as a later command at the prompt, may read.
    pub open: Vec<String>,
}

/// Finds the later uses of `temporaries` in `code`, a function or block that holds a `ThisLoop`.
pub fn later_uses(code: &Node, temporaries: &[String]) -> LaterUses {
    let (body, outputs) = match (code.kind, &code.children[..]) {
        (Kind::Function, [outputs, _, body, ..]) => (body, outputs.declared_names().collect()),
        _ => (code, Names::new()),
    };
    let (uses, mut at_end) = uses_around(body, temporaries.iter().map(String::as_str).collect());
    let early = uses.iter().filter(|usage| usage.maybe_unset && usage.access != Access::Set);
    let read = early.map(|usage| (usage.name, format!("is read at line {}", usage.line())));
    let returned = outputs.intersection(&at_end).map(|&name| (name, "is returned".into()));
    let mut seen = Names::new();
    let first = read.chain(returned).filter(|(name, _)| seen.insert(name));
    let reads = first.map(|(name, how)| LaterRead { name: name.into(), how }).collect();
    // A function's variables end with it, unless it accesses them by name, as with `eval`.
    let by_name = |name| matches!(name, "eval" | "evalc" | "save" | "run" | "source");
    if code.kind == Kind::Function && !uses.iter().any(|usage| by_name(usage.name)) {
        at_end.clear();
    }
    LaterUses { reads, open: at_end.difference(&seen).map(|&name| name.into()).collect() }
}
