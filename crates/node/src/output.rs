//! Reads one of a worker's output streams in whole lines.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use parhive_sys::pipe;

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 2000;

pub struct Output {
    pipe: OwnedFd,
    /// Keeps the pipe from reporting a hang-up at every poll, should the worker close its end.
    writer: OwnedFd,
    unfinished_line: Vec<u8>,
    tail: Vec<u8>,
}

impl Output {
    pub fn new() -> io::Result<Self> {
        let (pipe, writer) = pipe::new()?;
        pipe::set_nonblocking(&pipe)?;
        Ok(Self { pipe, writer, unfinished_line: Vec::new(), tail: Vec::new() })
    }

    pub fn reader(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }

    pub fn writer(&self) -> BorrowedFd<'_> {
        self.writer.as_fd()
    }

    /// The lines that have been finished since the last call.
    pub fn lines(&mut self) -> io::Result<Vec<u8>> {
        let mut fresh = pipe::read_available(&self.pipe)?;
        self.tail.extend(&fresh[fresh.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        // A carriage return ends a line too: it is how programs redraw their own progress.
        let rest = match fresh.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(end) => fresh.split_off(end + 1),
            None if self.unfinished_line.len() >= MAX_LINE_BYTES => Vec::new(),
            None => {
                self.unfinished_line.append(&mut fresh);
                return Ok(Vec::new());
            }
        };
        self.unfinished_line.append(&mut fresh);
        Ok(std::mem::replace(&mut self.unfinished_line, rest))
    }

    /// All that has been written, with any unfinished line.
    pub fn drain(&mut self) -> io::Result<Vec<u8>> {
        let mut text = self.lines()?;
        text.append(&mut self.unfinished_line);
        Ok(text)
    }

    /// Takes the last `TAIL_BYTES` that were read, for an error message.
    pub fn take_tail(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.tail)).trim().into()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn an_unfinished_line_waits_for_its_end_or_a_drain() {
        let mut output = Output::new().unwrap();
        let mut writer = io::PipeWriter::from(output.writer().try_clone_to_owned().unwrap());
        let mut after = |text: &str| {
            writer.write_all(text.as_bytes()).unwrap();
            output.lines().unwrap()
        };
        assert_eq!([after("a"), after("b\nc\nd"), after("e")], [&b""[..], b"ab\nc\n", b""]);
        assert_eq!(output.drain().unwrap(), b"de");
        assert_eq!(output.take_tail(), "ab\nc\nde");
    }
}
