//! What a node sees of one of its workers' processes.

use std::time::Duration;

use super::Frame;
pub use crate::proto::{Activity, LoopProgress, WorkerSample};
use crate::units;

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
