//! Checks that a body is transparent: its text shows every variable that it uses, and a worker can
//! run it.

use crate::save;
use crate::syntax::{Kind, Node};
use crate::uses::{Names, Use};
use crate::workspace::{Function, Workspace};

const REACH_INTO_WORKSPACE: [&str; 17] = [
    "eval",
    "evalc",
    "evalin",
    "assignin",
    "clear",
    "clearvars",
    "who",
    "whos",
    "run",
    "source",
    "inputname",
    "narginchk",
    "nargoutchk",
    "isvariable",
    "isglobal",
    "mlock",
    "save",
];
const NEED_THE_TERMINAL: [&str; 5] = ["input", "keyboard", "kbhit", "yes_or_no", "menu"];
const TAKE_A_FILE: [&str; 15] = [
    "fprintf", "fputs", "fwrite", "fdisp", "fflush", "fclose", "fgetl", "fgets", "fread", "fscanf",
    "fseek", "ftell", "frewind", "feof", "textscan",
];

/// Refuses the statements that only make sense when iterations run in order.
pub fn check_statements(node: &Node, in_inner_loop: bool) -> Result<(), String> {
    let (word, line) = (node.word(), node.line);
    match node.kind {
        Kind::Jump if word == "return" || word == "break" && !in_inner_loop => Err(format!(
            "'{word}' at line {line} ends it early, which needs the iterations in order. Use \
             'continue', or a 'for' loop."
        )),
        Kind::Declare => Err(format!(
            "line {line} declares '{}' {word}, and each worker would have its own. Move the \
             declaration before the loop.",
            node.declared_names().next().unwrap_or_default()
        )),
        Kind::For | Kind::Spmd if word != "for" => Err(format!(
            "it has {} directly inside it, at line {line}. Make one of the two a 'for' loop, or \
             move the inner one into a function.",
            if node.kind == Kind::For { "another parfor loop" } else { "an spmd block" }
        )),
        Kind::Function => Err(format!("it defines the function '{word}'. Define it elsewhere.")),
        kind => {
            let inner = in_inner_loop || matches!(kind, Kind::For | Kind::While | Kind::DoUntil);
            node.children.iter().try_for_each(|child| check_statements(child, inner))
        }
    }
}

/// A call that workers cannot make as the client would. Each has a name and a line.
pub enum Violation<'a> {
    ReachesByName(&'a str, u32),
    NeedsKeyboard(&'a str, u32),
    RunsScript(&'a str, u32),
    /// The name is that of the variable with the file's identifier.
    UsesClientFile(&'a str, u32),
}

impl Violation<'_> {
    fn explain(self, sharers: &str, construct: &str) -> String {
        match self {
            Self::ReachesByName(name, line) => format!(
                "'{name}' at line {line} reaches variables by name, which hides what the {sharers} \
                 share. Move that line into a function, or name the variables directly."
            ),
            Self::NeedsKeyboard(name, line) => format!(
                "'{name}' at line {line} needs the keyboard, which workers lack. Ask before the \
                 {construct}."
            ),
            Self::RunsScript(name, line) => format!(
                "line {line} runs the script '{name}', which hides what the {sharers} share. Make \
                 it a function."
            ),
            Self::UsesClientFile(name, line) => format!(
                "it uses '{name}', at line {line}, a file that the client opened, and workers cannot \
                 share it. Open a file inside the {construct}."
            ),
        }
    }

    pub fn in_loop(self) -> String {
        match self {
            Self::UsesClientFile(name, line) => client_file(&format!("'{name}', at line {line},")),
            other => other.explain("iterations", "loop"),
        }
    }

    pub fn in_block(self) -> String {
        self.explain("client and the workers", "block")
    }
}

/// Checks one call of a function. Returns the variable that it reads by name, if any.
pub fn check_call<'a>(
    call: &Use<'a>,
    written: &Names,
    workspace: &impl Workspace,
) -> Result<Option<&'a str>, Violation<'a>> {
    let (name, line) = (call.name, call.line());
    let arguments = call.links().first().map_or(&[][..], |link| &link.children);
    let strings: Vec<_> = arguments.iter().map(Node::string).collect();
    let is_whole_statement = call.statement.kind == Kind::Statement
        && std::ptr::eq(&call.statement.children[0], call.node);
    let hidden = || Err(Violation::ReachesByName(name, line));
    let is_variable =
        |name: &&Node| written.contains(name.word()) || workspace.variable(name.word()).is_some();
    match (name, &strings[..]) {
        ("exist", [Some(variable)] | [Some(variable), Some("var")]) => {
            if written.contains(variable) { hidden() } else { Ok(Some(variable)) }
        }
        ("exist", [None, Some("var")]) => hidden(),
        ("save", _)
            if save::recognise(call.node)
                .is_some_and(|save| save.variables.iter().all(is_variable)) =>
        {
            Ok(None)
        }
        ("load", _) if is_whole_statement => hidden(),
        _ if REACH_INTO_WORKSPACE.contains(&name)
            && workspace.function(name) == Function::BuiltIn =>
        {
            hidden()
        }
        _ if NEED_THE_TERMINAL.contains(&name) && workspace.function(name) == Function::BuiltIn => {
            Err(Violation::NeedsKeyboard(name, line))
        }
        _ if is_whole_statement
            && arguments.is_empty()
            && workspace.function(name) == Function::Script =>
        {
            Err(Violation::RunsScript(name, line))
        }
        _ if TAKE_A_FILE.contains(&name) => {
            let file = arguments.first().and_then(Node::name).filter(|f| !written.contains(f));
            match file.and_then(|file| workspace.variable(file)?.scalar) {
                Some(identifier) if workspace.is_open_file(identifier) => {
                    Err(Violation::UsesClientFile(file.unwrap_or_default(), line))
                }
                _ => Ok(None),
            }
        }
        _ => Ok(None),
    }
}

pub fn client_file(which: &str) -> String {
    format!(
        "it uses {which} a file that the client opened, and workers cannot share it. Collect the \
         text in a cell array and write it after the loop, or open a file in each iteration."
    )
}
