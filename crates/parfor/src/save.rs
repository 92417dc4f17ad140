//! Reads a call of `save`, which names its variables in text.

use crate::syntax::{Kind, Node};
use crate::uses::{Names, Use};

/// Each commonly gives one result for several iterations.
const MERGING: [&str; 9] = ["ceil", "floor", "fix", "round", "idivide", "mod", "rem", "min", "max"];

/// A call whose text shows all that it saves.
pub struct SaveCall<'a> {
    pub file: &'a Node,
    /// Each is a literal string.
    pub variables: Vec<&'a Node>,
}

/// `None` if `node` is no call of `save`, or saves the whole workspace, a pattern or a computed name.
pub fn recognise(node: &Node) -> Option<SaveCall<'_>> {
    node.children.first().filter(|called| called.name() == Some("save"))?;
    let (_, arguments) = node.call().filter(|(name, _)| name == &["save"])?;
    let is_format = |argument: &&Node| {
        let is_other = |word| matches!(word, "-struct" | "-fromstruct" | "-regexp");
        argument.string().is_some_and(|word| word.starts_with('-') && !is_other(word))
    };
    let words: Vec<_> = arguments.iter().filter(|argument| !is_format(argument)).collect();
    let (file, rest) = words.split_first()?;
    if file.may_be_list() && file.descendants().any(Node::is_colon) {
        return None;
    }
    let variables = match (rest.first()?.string()?, rest) {
        ("-fromstruct", [_, _, ..]) => Vec::new(),
        ("-struct", [_, name, ..]) => vec![*name],
        _ => rest.into(),
    };
    let is_name =
        |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let are_named = variables.iter().all(|variable| variable.string().is_some_and(is_name));
    are_named.then_some(SaveCall { file, variables })
}

/// Whether the name of the `file` is made from the loop's `variable`, directly or through the
/// assignments among the body's `uses`. Only then may iterations save in any order.
pub fn differs_by_iteration(file: &Node, variable: &str, uses: &[Use]) -> bool {
    let mut varying: Names = ["tempname", variable].into();
    // The uses are in the order of evaluation, so one pass finds every chain of assignments.
    for usage in uses.iter().filter(|usage| usage.writes()) {
        if usage.statement.kind == Kind::Statement && depends_on(usage.statement, &varying) {
            varying.insert(usage.name);
        }
    }
    depends_on(file, &varying)
}

fn depends_on(node: &Node, names: &Names) -> bool {
    match (node.name(), node.call()) {
        (Some(name), _) => names.contains(name),
        (_, Some((function, _))) if MERGING.contains(&function[0]) => false,
        _ => node.children.iter().any(|child| depends_on(child, names)),
    }
}
