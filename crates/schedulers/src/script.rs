//! The scripts that a scheduler runs.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use parhive_core::model::SchedulerConfig;

pub struct JobScript {
    pub command: Vec<Vec<u8>>,
    /// The folder for the log, and the number of the run, or of an array's first run. The command
    /// gets the run's number as its last argument. If this is `None`, it gets the script's own
    /// arguments.
    pub run: Option<(PathBuf, u32)>,
}

/// Schedulers obey lines that look like their directives, even within quotes. So no text may begin
/// a line, and a newline is spelled as an escape.
fn quoted(word: &[u8]) -> Vec<u8> {
    if !word.is_empty() && word.iter().all(|it| it.is_ascii_alphanumeric() || b"/._-".contains(it))
    {
        return word.into();
    }
    let mut quoted = vec![b'\''];
    for &byte in word {
        match byte {
            b'\'' => quoted.extend(br"'\''"),
            b'\n' => quoted.extend(br"'$'\n''"),
            b'\r' => quoted.extend(br"'$'\r''"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

impl JobScript {
    /// For a command line that a shell on another host reads.
    pub fn quoted(word: &[u8]) -> Vec<u8> {
        quoted(word)
    }

    pub fn log_name(run: impl std::fmt::Display) -> String {
        format!("run{run}.log")
    }

    pub fn text(&self, site: &SchedulerConfig, index_variable: Option<&str>) -> Vec<u8> {
        let lines = site.setup_lines.iter().flat_map(|line| line.lines());
        let is_directive =
            |line: &&str| ["#SBATCH", "#BSUB", "#PBS", "#$"].iter().any(|it| line.starts_with(it));
        let (directives, commands): (Vec<_>, Vec<_>) = lines.partition(is_directive);
        let mut text = Vec::new();
        let mut line = |parts: &[&[u8]]| text.extend(parts.concat().into_iter().chain(*b"\n"));
        line(&[b"#!/bin/bash"]);
        directives.iter().for_each(|it| line(&[it.as_bytes()]));
        if let Some((folder, first)) = &self.run {
            let number =
                index_variable.map_or(first.to_string(), |it| format!("$(({} + {it}))", first - 1));
            line(&[b"parhive_run=", number.as_bytes()]);
            let name = format!("/\"{}\"", Self::log_name("$parhive_run"));
            line(&[
                b"exec >>",
                &quoted(folder.as_os_str().as_bytes()),
                name.as_bytes(),
                b" 2>&1 || exit",
            ]);
        }
        if !commands.is_empty() {
            line(&[b"type module >/dev/null 2>&1 || ! [ -r /etc/profile.d/modules.sh ] || . /etc/profile.d/modules.sh"]);
            line(&[
                br#"trap 'echo "One of the SetupLines has failed: $BASH_COMMAND"; exit 1' ERR"#,
            ]);
            commands.iter().for_each(|it| line(&[it.as_bytes()]));
        }
        let command: Vec<_> = self.command.iter().map(|word| quoted(word)).collect();
        let last: &[u8] = if self.run.is_some() { br#" "$parhive_run""# } else { br#" "$@""# };
        line(&[b"exec ", &command.join(&b' '), last]);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_gives_every_word_back_and_no_word_begins_a_line() {
        let words: [&[u8]; 5] =
            [b"a b", b"it's \"$(id)\" `id` \\", b"x\n#SBATCH -p y\r\n", b"", b"\xff*"];
        let command =
            [&[&b"printf"[..], b"%s|"][..], &words].concat().into_iter().map(Vec::from).collect();
        let text = JobScript { command, run: None }.text(&SchedulerConfig::default(), None);
        assert_eq!(text.iter().filter(|&&byte| byte == b'\n').count(), 2);
        let script = std::ffi::OsStr::from_bytes(&text);
        let output = std::process::Command::new("bash").arg("-c").arg(script).output().unwrap();
        assert_eq!(output.stdout, [words.join(&b'|'), b"|".into()].concat());
    }
}
