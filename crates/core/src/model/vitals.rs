//! What a node sees of one of its workers' processes.

use std::time::Duration;

use super::{Attempt, Frame};
use crate::units;

/// What a worker's process is doing, as the operating system sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Activity {
    Idle = 0,
    Computing = 1,
    Sleeping = 2,
    WaitingForIo = 3,
    Swapping = 4,
    Stopped = 5,
}

impl Activity {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Idle => "is idle",
            Self::Computing => "computes",
            Self::Sleeping => "sleeps",
            Self::WaitingForIo => "waits on I/O",
            Self::Swapping => "swaps",
            Self::Stopped => "is stopped by a signal",
        }
    }
}

/// What a worker is doing at one moment. The figures include all the processes that it has started.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WorkerSample {
    #[prost(string, tag = "1")]
    pub worker: String,
    #[prost(string, tag = "2")]
    pub node: String,
    #[prost(uint32, tag = "3")]
    pub process_id: u32,
    #[prost(message, optional, tag = "4")]
    pub attempt: Option<Attempt>,
    /// Such as "iteration k = 7".
    #[prost(string, tag = "5")]
    pub work: String,
    /// How long that work has run.
    #[prost(uint64, tag = "6")]
    pub microseconds: u64,
    #[prost(enumeration = "Activity", tag = "7")]
    pub activity: i32,
    /// The command to which the activity belongs, unless it is Octave's own.
    #[prost(string, tag = "8")]
    pub command: String,
    #[prost(uint32, tag = "9")]
    pub cpu_percent: u32,
    /// In bytes.
    #[prost(uint64, tag = "10")]
    pub memory: u64,
    /// The memory in use `trend_seconds` ago.
    #[prost(uint64, tag = "11")]
    pub earlier_memory: u64,
    #[prost(uint32, tag = "12")]
    pub trend_seconds: u32,
    /// Innermost first.
    #[prost(message, repeated, tag = "13")]
    pub stack: Vec<Frame>,
    /// The loop that its pool runs, once that has lasted a moment.
    #[prost(message, optional, tag = "14")]
    pub current_loop: Option<LoopProgress>,
}

/// How far a running parfor loop has got.
#[derive(Clone, PartialEq, prost::Message)]
pub struct LoopProgress {
    /// Such as "the parfor loop at sweep.m:12".
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub iterations: u64,
    /// How many iterations have finished.
    #[prost(uint64, tag = "3")]
    pub finished: u64,
    /// How long the loop has run.
    #[prost(uint64, tag = "4")]
    pub microseconds: u64,
    /// The warning about one of the iterations that are stalled now, if any is.
    #[prost(string, tag = "5")]
    pub stall: String,
}

impl Frame {
    /// `file.m:line`, or only the line for code that is in no file.
    pub fn location(&self) -> String {
        match String::from_utf8_lossy(&self.file).rsplit('/').next() {
            Some("") | None => format!("line {}", self.line),
            Some(file) => format!("{file}:{}", self.line),
        }
    }
}

impl WorkerSample {
    pub fn age(&self) -> Duration {
        Duration::from_micros(self.microseconds)
    }

    /// "rising", "falling" or "steady"
    pub fn trend(&self) -> &'static str {
        let noise = (self.memory / 50).max(2 << 20);
        match self.memory.abs_diff(self.earlier_memory) > noise {
            true if self.memory > self.earlier_memory => "rising",
            true => "falling",
            false => "steady",
        }
    }

    /// A sentence, and a line for each frame of the stack.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 20;
        let Self { worker, node, process_id: process, command, .. } = self;
        let command = if command.is_empty() { command } else { &format!(" in '{command}'") };
        let trend = match self.trend() {
            "steady" => "steady".into(),
            way => format!(
                "{way} from {} in {}",
                units::size(self.earlier_memory),
                units::duration(Duration::from_secs(self.trend_seconds.into()))
            ),
        };
        let frames =
            self.stack.iter().take(SHOWN).map(|it| format!("\n  {} in {}", it.location(), it.name));
        let more = self.stack.len().checked_sub(SHOWN).filter(|&more| more > 0);
        format!(
            "Worker {worker} on node {node} (process {process}) {}{command}. Its memory is {}, \
             {trend}.{}",
            self.activity().verb(),
            units::size(self.memory),
            frames.chain(more.map(|it| format!("\n  and {it} more"))).collect::<String>()
        )
    }
}
