//! What the commands print. Results go to standard output, and all else to standard error.

use std::io::{self, ErrorKind, Write};

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::host::Host;
use parhive_jobs::is_unreachable;
use parhive_report::records;
use serde::Serialize;

pub struct Terminal;

impl Host for Terminal {
    /// Ctrl-C ends the process itself.
    fn interrupted(&self) -> bool {
        false
    }

    fn print(&self, is_stderr: bool, text: &[u8]) {
        if is_stderr { _ = io::stderr().write_all(text) } else { print(text) }
    }

    fn warn(&self, warning: Error) {
        remark(&format!("parhive: warning: {warning} [{}]", warning.id));
    }
}

/// Ends the process if the text cannot be written: quietly if its reader has gone, as `head` does.
pub fn print(text: impl AsRef<[u8]>) {
    let mut out = io::stdout().lock();
    if let Err(cause) = out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        if cause.kind() != ErrorKind::BrokenPipe {
            print_error(&Error::new(
                ErrorId::Output,
                format!("the output cannot be written: {cause}."),
            ));
        }
        std::process::exit(i32::from(cause.kind() != ErrorKind::BrokenPipe));
    }
}

/// Replaces control characters other than newlines, so that the text cannot drive the terminal.
pub fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

pub fn print_json(record: &impl Serialize) {
    print(records::to_pretty(record));
}

pub fn print_json_array(records: impl Iterator<Item = impl Serialize>) {
    print_json(&records.collect::<Vec<_>>());
}

pub fn remark(line: &str) {
    Terminal.print(true, format!("{line}\n").as_bytes());
}

pub fn print_error(error: &Error) {
    remark(&format!("parhive: {error} [{}]", error.id));
}

/// Prints each failure but the last, which it returns. Stops early if the cluster is unreachable or
/// refuses the token.
pub fn last_failure(outcomes: impl Iterator<Item = Result<()>>) -> Result<()> {
    let mut last = None;
    for failure in outcomes.filter_map(Result::err) {
        let is_final = is_unreachable(&failure) || failure.is(ErrorId::ManagerBadToken);
        last.replace(failure).inspect(print_error);
        if is_final {
            break;
        }
    }
    last.map_or(Ok(()), Err)
}

/// Reads back the last [`print_error`] in another `parhive`'s stderr. Also returns the text before it.
pub fn parse_error(stderr: &str) -> Option<(&str, Error)> {
    let (rest, id) = stderr.trim_end().strip_suffix(']')?.rsplit_once(" [parhive:")?;
    let (before, line) =
        rest.split_at(rest.rfind("\nparhive: ").map_or(0, |line_end| line_end + 1));
    let message = line.trim_start_matches("parhive: ").into();
    Some((before, Error { id: format!("parhive:{id}"), message }))
}

pub fn warn(id: ErrorId, message: String) {
    Terminal.warn(Error::new(id, message));
}
