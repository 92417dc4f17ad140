//! The size of a terminal.

use std::os::fd::AsFd;

/// In characters. A terminal that does not know its size gives zeros.
#[derive(Clone, Copy)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// `None` if `stream` is not a terminal.
pub fn size(stream: impl AsFd) -> Option<TerminalSize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    Some(TerminalSize { rows: size.ws_row, columns: size.ws_col })
}
