//! Reads a call of `save`, which names its variables in text.

use crate::syntax::Node;

/// A call whose text shows all that it saves.
pub struct SaveCall<'a> {
    pub file: &'a Node,
    /// Each is a literal string.
    pub variables: Vec<&'a Node>,
}

/// `None` if `node` is no call of `save`, or saves the whole workspace, a pattern or a computed name.
pub fn recognise(node: &Node) -> Option<SaveCall<'_>> {
    let (_, arguments) = node.call().filter(|(name, _)| name == &["save"])?;
    let is_format = |argument: &&Node| {
        let is_other = |word| matches!(word, "-struct" | "-fromstruct" | "-regexp");
        argument.string().is_some_and(|word| word.starts_with('-') && !is_other(word))
    };
    let words: Vec<_> = arguments.iter().filter(|argument| !is_format(argument)).collect();
    let (file, rest) = words.split_first()?;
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
