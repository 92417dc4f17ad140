//! Defines and parses the classic commands, whose flags have one dash and any letter case.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::RangeInclusive;

use clap_mangen::roff::{Roff, bold, roman};
use parhive_core::{Error, ErrorId, Result, fail, units};

use crate::terminal::{self, warn};

pub struct ClassicCommand {
    pub name: &'static str,
    pub about: &'static str,
    /// One of these must be given, unless there are none.
    pub actions: &'static [&'static str],
    pub flags: &'static [Flag],
    pub run: fn(&Invocation) -> Result<()>,
}

#[derive(Clone, Copy)]
pub struct Flag {
    /// The name, and what its value stands for if it takes one.
    usage: &'static str,
    /// What it does, or why it does nothing.
    about: &'static str,
    is_ignored: bool,
}

impl Flag {
    pub const fn new(usage: &'static str, about: &'static str) -> Self {
        Self { usage, about, is_ignored: false }
    }

    /// A flag that old scripts pass. It gets a warning and not an error.
    pub const fn ignored(usage: &'static str, reason: &'static str) -> Self {
        Self { usage, about: reason, is_ignored: true }
    }

    pub fn name(self) -> &'static str {
        self.usage.split_once(' ').map_or(self.usage, |(name, _)| name)
    }

    fn explanation(self) -> String {
        format!("{}{}", if self.is_ignored { "Ignored: " } else { "" }, self.about)
    }
}

pub const HELP: Flag = Flag::new("-help", "Print this");
pub const VERBOSE: Flag = Flag::new("-v", "Tell each step");
pub const REMOTE_HOST: Flag =
    Flag::new("-remotehost HOST", "Act on that machine, through its job manager or by ssh");
pub const TICKETS_SUFFICE: &str = "tickets hold the certificate and the secret; see 'parhive join'";
pub const SECRET_FILE: Flag = Flag::ignored("-secretfile FILE", TICKETS_SUFFICE);
pub const UNUSED_PORT: Flag =
    Flag::ignored("-baseport PORT", "the job manager's profile has its port, and nodes open none");

/// A command with its parsed arguments.
#[derive(Clone)]
pub struct Invocation {
    command: &'static ClassicCommand,
    pub action: Option<&'static str>,
    given: BTreeMap<&'static str, Option<String>>,
}

fn flags_of(command: &ClassicCommand) -> impl Iterator<Item = Flag> {
    command.flags.iter().copied().chain([VERBOSE, HELP])
}

impl Invocation {
    pub fn parse(command: &'static ClassicCommand, words: Vec<OsString>) -> Result<Self> {
        let mut call = Self { command, action: None, given: BTreeMap::new() };
        let mut words = words.iter().map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = words.next() {
            let action = command.actions.iter().find(|it| it.eq_ignore_ascii_case(&word));
            if let (None, Some(action)) = (call.action, action) {
                call.action = Some(action);
                continue;
            }
            let flag = call.flag_spelled(&word)?;
            let value = match flag.usage.contains(' ').then(|| words.next()) {
                None => None,
                Some(Some(value)) if !value.is_empty() && !value.starts_with('-') => Some(value),
                Some(_) => {
                    fail!(ErrorId::Usage, "{word} has no value after it. Write: {}", flag.usage)
                }
            };
            match flag.is_ignored {
                true => {
                    warn(ErrorId::ClassicIgnoredFlag, format!("{word} is ignored: {}.", flag.about))
                }
                false => _ = call.given.insert(flag.name(), value),
            }
        }
        Ok(call)
    }

    fn flag_spelled(&self, word: &str) -> Result<Flag> {
        let one_dash = word.strip_prefix('-').filter(|it| it.starts_with('-')).unwrap_or(word);
        let spelled = if one_dash == "-h" { HELP.name() } else { one_dash };
        let found = flags_of(self.command).find(|it| it.name().eq_ignore_ascii_case(spelled));
        found.ok_or_else(|| {
            let ClassicCommand { name, actions, .. } = self.command;
            let flags = flags_of(self.command).filter(|it| !it.is_ignored).map(Flag::name);
            let actions = actions.iter().copied().filter(|_| self.action.is_none());
            let valid = units::quoted_list(actions.chain(flags));
            Error::new(ErrorId::Usage, format!("{name} does not take '{word}'. It takes {valid}."))
        })
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.given.contains_key(flag.name())
    }

    pub fn text(&self, flag: Flag) -> Option<&str> {
        self.given.get(flag.name())?.as_deref()
    }

    pub fn number(&self, flag: Flag, range: RangeInclusive<u16>) -> Result<Option<u16>> {
        let Some(text) = self.text(flag) else { return Ok(None) };
        match text.trim().parse() {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => {
                let (name, least, most) = (flag.name(), range.start(), range.end());
                fail!(
                    ErrorId::Usage,
                    "{name} is '{text}'. Give a whole number from {least} to {most}."
                )
            }
        }
    }

    pub fn with(&self, flag: Flag, value: &str) -> Self {
        let mut call = self.clone();
        call.given.insert(flag.name(), Some(value.into()));
        call
    }

    /// The arguments of `parhive` that repeat this call on the machine that it is meant for.
    pub fn remote_arguments(&self) -> Vec<&str> {
        let flags = self.given.iter().filter(|(name, _)| **name != REMOTE_HOST.name());
        let words = flags.flat_map(|(name, value)| [Some(*name), value.as_deref()]).flatten();
        ["classic", self.command.name].into_iter().chain(words).collect()
    }

    /// Prints `step` if `-v` was given.
    pub fn log_step(&self, step: impl AsRef<str>) {
        if self.has(VERBOSE) {
            terminal::remark(step.as_ref());
        }
    }
}

pub fn help(command: &ClassicCommand) -> String {
    let ClassicCommand { name, about, actions, .. } = command;
    let line = |flag: Flag| format!("  {:22} {}\n", flag.usage, flag.explanation());
    let usage = format!("{name} {}", actions.join("|"));
    let flags: String = flags_of(command).map(line).collect();
    format!("{about}\n\nUsage: {} [FLAGS]\n\nFlags:\n{flags}", usage.trim_end())
}

pub fn man_page(command: &ClassicCommand, source: &str) -> String {
    let ClassicCommand { name, about, actions, .. } = command;
    let mut page = Roff::new();
    page.control("TH", [name, "1", "\"\"", source]);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {about}"))]);
    let usage = format!(" {} [FLAGS]", actions.join("|"));
    page.control("SH", ["SYNOPSIS"]).text([bold(*name), roman(usage.replace("  ", " "))]);
    page.control("SH", ["FLAGS"]);
    for flag in flags_of(command) {
        page.control("TP", []).text([bold(flag.usage)]).text([roman(flag.explanation())]);
    }
    page.control("SH", ["SEE ALSO"]).text([bold("parhive"), roman("(1)")]).render()
}
