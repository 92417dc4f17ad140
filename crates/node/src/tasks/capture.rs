//! Carries what an attempt prints, with both streams in the order in which they were written.

use std::convert::Infallible;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use parhive_core::model::{self, Attempt};
use parhive_core::units;
use parhive_protocol::membership::Start;
use tokio::time::{Instant, timeout_at};

use super::Reports;
use crate::async_io::{Watch, watch};
use crate::output::Output;

/// What an attempt prints beyond this is dropped, with a note.
const MOST_BYTES: u64 = 64 << 20;
/// Text is gathered up to this size or age, so that each line does not become a record.
const PIECE: usize = 256 << 10;
const GATHER: Duration = Duration::from_millis(100);

pub struct Pipe {
    readable: Watch,
    output: Output,
}

impl Pipe {
    pub fn new() -> io::Result<Self> {
        let output = Output::new()?;
        let readable = watch(output.reader())?;
        Ok(Self { readable, output })
    }

    pub fn writer(&self) -> BorrowedFd<'_> {
        self.output.writer()
    }

    /// " Its output ends: ...", or nothing.
    pub fn last_words(&mut self) -> String {
        match self.output.take_tail() {
            tail if tail.is_empty() => tail,
            tail => format!(" Its output ends:\n{tail}"),
        }
    }
}

/// Reports the rest when it is dropped, so that a cancelled task keeps what it printed.
pub struct Capture<'a> {
    pipe: &'a mut Pipe,
    reports: &'a Reports,
    attempt: Attempt,
    is_wanted: bool,
    reported: u64,
    gathered: Vec<u8>,
}

impl<'a> Capture<'a> {
    pub fn new(pipe: &'a mut Pipe, reports: &'a Reports, start: &Start) -> Self {
        pipe.output.take_tail();
        let (attempt, is_wanted) = (start.attempt, start.options.keeps_output);
        Self { pipe, reports, attempt, is_wanted, reported: 0, gathered: Vec::new() }
    }

    fn gather(&mut self) {
        let text = self.pipe.output.drain().unwrap_or_default();
        let room = MOST_BYTES.saturating_sub(self.reported + self.gathered.len() as u64) as usize;
        if self.is_wanted {
            self.gathered.extend(&text[..text.len().min(room)]);
        }
        if self.is_wanted && text.len() > room {
            let limit = units::size(MOST_BYTES);
            let note = format!("\n[parhive keeps only a task's first {limit}. Write to a file.]\n");
            self.gathered.extend(note.bytes());
            self.is_wanted = false;
        }
    }

    fn report(&mut self) {
        if !self.gathered.is_empty() {
            let (offset, text) = (self.reported, std::mem::take(&mut self.gathered));
            self.reported += text.len() as u64;
            self.reports.printed(model::Output { attempt: self.attempt, offset, text });
        }
    }

    async fn gather_more(&mut self) {
        match self.pipe.readable.readable().await {
            Ok(mut ready) => ready.clear_ready(),
            Err(_) => std::future::pending().await,
        }
        self.gather();
    }

    pub async fn forward(&mut self) -> Infallible {
        loop {
            self.gather_more().await;
            let due = Instant::now() + GATHER;
            while self.gathered.len() < PIECE && Instant::now() < due {
                timeout_at(due, self.gather_more()).await.ok();
            }
            self.report();
        }
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        self.gather();
        self.report();
    }
}
