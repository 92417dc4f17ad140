//! What a worker is doing, and its Octave stack, in memory that its node reads at any time.
//!
//! A read may catch a frame half written. That garbles one report, and costs the worker no lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use parhive_core::model::Frame;
use parhive_sys::clock::monotonic_nanoseconds;

// The layout, in words: the kind of work, its value and start time, the depth of the stack, the
// name of the loop variable, and the frames.
const KIND: usize = 0;
const VALUE: usize = 1;
const BEGAN: usize = 2;
const DEPTH: usize = 3;
const VARIABLE: usize = 4;
/// Enough for the longest name that Octave allows.
const NAME_WORDS: usize = 8;
const FILE_WORDS: usize = 15;
const FRAMES: usize = VARIABLE + NAME_WORDS;
/// A frame holds its line, name and file.
const FRAME_WORDS: usize = 1 + NAME_WORDS + FILE_WORDS;
/// Octave's usual `max_recursion_depth`. Deeper frames are left out.
const MAX_FRAMES: usize = 256;
pub(crate) const WORDS: usize = FRAMES + MAX_FRAMES * FRAME_WORDS;

#[derive(Clone, Copy)]
pub enum Work {
    Nothing,
    /// What comes before and after a chunk's iterations.
    Setup,
    /// With the loop variable's value.
    Iteration(f64),
    Future,
    Command,
    Task,
    Block,
    /// Waiting for other workers of a block.
    Waiting,
}

#[derive(Clone, Copy)]
pub struct SharedStack<'a>(pub(crate) &'a [AtomicU64]);

/// Keeps the end of a text that is too long.
fn write(words: &[AtomicU64], text: &[u8]) {
    let mut pieces = text[text.len().saturating_sub(8 * words.len())..].chunks(8);
    for word in words {
        let (piece, mut bytes) = (pieces.next().unwrap_or_default(), [0; 8]);
        bytes[..piece.len()].copy_from_slice(piece);
        word.store(u64::from_le_bytes(bytes), Relaxed);
        if piece.len() < 8 {
            return;
        }
    }
}

fn read(words: &[AtomicU64]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| word.load(Relaxed).to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect()
}

impl<'a> SharedStack<'a> {
    /// Records that `work` begins, and returns the time in nanoseconds.
    pub fn begin(self, work: Work) -> u64 {
        let (kind, value) = match work {
            Work::Nothing => (0, 0.0),
            Work::Setup => (1, 0.0),
            Work::Iteration(value) => (2, value),
            Work::Future => (3, 0.0),
            Work::Command => (4, 0.0),
            Work::Task => (5, 0.0),
            Work::Block => (6, 0.0),
            Work::Waiting => (7, 0.0),
        };
        let now = monotonic_nanoseconds();
        self.0[BEGAN].store(now, Relaxed);
        self.0[VALUE].store(value.to_bits(), Relaxed);
        // New work must not be seen with an old time, which would look like a stall.
        self.0[KIND].store(kind, Release);
        now
    }

    pub fn set_variable(self, name: &str) {
        write(&self.0[VARIABLE..FRAMES], name.as_bytes());
    }

    /// Describes the current work, with how long it has run. `None` for an idle worker.
    pub fn work(self) -> Option<(String, Duration)> {
        let work = match self.0[KIND].load(Acquire) {
            1 => "the transfer of variables".into(),
            2 => format!(
                "iteration {} = {}",
                String::from_utf8_lossy(&read(&self.0[VARIABLE..FRAMES])),
                f64::from_bits(self.0[VALUE].load(Relaxed))
            ),
            3 => "a future".into(),
            4 => "a command".into(),
            5 => "a task".into(),
            6 => "an spmd block".into(),
            7 => parhive_core::stall::WAITING.into(),
            _ => return None,
        };
        Some((
            work,
            Duration::from_nanos(
                monotonic_nanoseconds().saturating_sub(self.0[BEGAN].load(Relaxed)),
            ),
        ))
    }

    fn depth(self) -> usize {
        self.0[DEPTH].load(Acquire) as usize
    }

    /// Counted from the outermost.
    fn frame(self, index: usize) -> Option<&'a [AtomicU64]> {
        (index < MAX_FRAMES).then(|| &self.0[FRAMES + index * FRAME_WORDS..][..FRAME_WORDS])
    }

    pub fn push_frame(self, name: &[u8], file: &[u8]) {
        if let Some(frame) = self.frame(self.depth()) {
            frame[0].store(0, Relaxed);
            write(&frame[1..=NAME_WORDS], name);
            write(&frame[1 + NAME_WORDS..], file);
        }
        self.0[DEPTH].store(self.depth() as u64 + 1, Release);
    }

    pub fn pop_frame(self) {
        self.0[DEPTH].store(self.depth().saturating_sub(1) as u64, Relaxed);
    }

    /// Sets the innermost frame's line, and returns the line that it had.
    pub fn set_line(self, line: i32) -> i32 {
        let Some([word, ..]) = self.frame(self.depth().wrapping_sub(1)) else { return 0 };
        let before = word.load(Relaxed) as i32;
        word.store(line as u64, Relaxed);
        before
    }

    /// Innermost first.
    pub fn frames(self) -> Vec<Frame> {
        let frames = (0..self.depth().min(MAX_FRAMES)).rev().filter_map(|index| self.frame(index));
        let described = |frame: &[AtomicU64]| Frame {
            name: String::from_utf8_lossy(&read(&frame[1..=NAME_WORDS])).into(),
            file: read(&frame[1 + NAME_WORDS..]),
            line: frame[0].load(Relaxed) as i32,
            column: 0,
        };
        frames.map(described).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claims::Claims;

    #[test]
    fn a_stack_survives_long_names_and_deep_recursion() {
        let (node, file) = Claims::create().unwrap();
        let worker = Claims::open(&file).unwrap();
        let shared = worker.shared_stack();
        shared.push_frame(b"outer", format!("{}/outer.m", "/long".repeat(99)).as_bytes());
        shared.set_line(7);
        (0..2 * MAX_FRAMES).for_each(|_| shared.push_frame(b"a_long_name", b"/some/deep.m"));
        shared.set_line(1);
        (0..2 * MAX_FRAMES).for_each(|_| shared.pop_frame());
        shared.push_frame(b"in_eight", b"");
        shared.set_line(2);
        let stack = node.shared_stack().frames().into_iter().map(|it| (it.location(), it.name));
        let expected = [("line 2", "in_eight"), ("outer.m:7", "outer")];
        assert_eq!(stack.collect::<Vec<_>>(), expected.map(|(a, b)| (a.into(), b.into())));
    }
}
