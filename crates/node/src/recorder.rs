//! Writes what becomes of a job's tasks to its folder.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use parhive_core::model::{Attempt, Output, TaskError};
use parhive_core::queue::Effect;
use parhive_core::{ErrorId, Result};
use parhive_protocol::cluster::Reply;
use parhive_protocol::membership::Findings;
use parhive_store::folder::{Event, JobFolder, LogWriter, TaskEvent};
use parhive_store::now;
use prost::Message;
use tokio::time::sleep;

const RETRY_AFTER: Duration = Duration::from_millis(500);
/// More than a record or the header of `output` adds to its text.
const FRAMING: u64 = 64;

pub struct Recorder {
    pub folder: JobFolder,
    pub events: LogWriter,
    output: LogWriter,
    /// At least the size of `output`.
    printed: u64,
    /// The attempts whose text the file-size limit has cut short.
    silenced: BTreeSet<Attempt>,
    /// The reason that the folder has.
    told: String,
    /// When the latest request for findings was made that has been answered.
    answered: Option<SystemTime>,
}

/// How often a run of this age looks at its folder, which thousands may share over a network.
pub fn look_interval(age: Duration) -> Duration {
    (age / 20).clamp(Duration::from_millis(50), Duration::from_secs(2))
}

/// A scheduler ends an allocation by signalling all its processes, in any order. Before a task is
/// blamed for its worker's end, the signal gets this long to reach the process that records it.
pub fn may_be_eviction(error: &TaskError) -> Option<Duration> {
    let is_sudden = error.error.is(ErrorId::TaskWorkerLost) || error.was_signalled;
    is_sudden.then_some(Duration::from_secs(1))
}

/// Holds on to what it has until the disk takes it, or the job is deleted.
async fn patiently<T>(
    folder: &mut JobFolder,
    mut write: impl FnMut(&JobFolder) -> Result<T>,
) -> Result<T> {
    let mut has_complained = false;
    loop {
        match write(folder) {
            // No wait raises that.
            Err(error) if error.is(ErrorId::FileSizeLimit) => return Err(error),
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                tracing::warn!("{error}")
            }
            Err(_) => {}
            written => return written,
        }
        folder.read_changes()?;
        sleep(RETRY_AFTER).await;
    }
}

impl Recorder {
    pub async fn open(mut folder: JobFolder) -> Result<Self> {
        let [events, output] = patiently(&mut folder, JobFolder::writers).await?;
        let (answered, silenced, told) = (folder.findings_asked(), BTreeSet::new(), String::new());
        Ok(Self { folder, events, output, printed: FRAMING, silenced, told, answered })
    }

    /// Text must not end the job at the file-size limit. The last quarter of that is for notes.
    pub fn add_output(&mut self, mut piece: Output) {
        let limit = parhive_sys::limits::file_size().unwrap_or(u64::MAX);
        let size_with = |piece: &Output| self.printed + FRAMING + piece.text.len() as u64;
        if self.silenced.contains(&piece.attempt) {
            return;
        } else if size_with(&piece) > limit / 4 * 3 {
            piece.text = "\n[The job's text has reached the file-size limit (ulimit -f).]\n".into();
            self.silenced.insert(piece.attempt);
        }
        if size_with(&piece) <= limit {
            self.printed = size_with(&piece);
            self.output.add_output(&piece);
        }
    }

    /// Gives back an effect that is not for the folder, or that ends the job.
    pub fn record(&mut self, effect: Effect) -> Option<Effect> {
        let event = match effect {
            Effect::SaveJob(progress) if !progress.state().is_over() => Event::Job(progress),
            Effect::SaveTask { task: id, progress, result, .. } => {
                Event::Task(TaskEvent { id, progress, result }.into())
            }
            Effect::Note { text, .. } => Event::Note(text),
            Effect::DropTask { task, .. } => Event::Dropped(task),
            other => return Some(other),
        };
        self.events.add_event(now(), event);
        None
    }

    pub fn tell_reason(&mut self, cause: &str, text: String) {
        if self.told != text && self.folder.tell_reason(cause, &text).is_ok() {
            self.told = text;
        }
    }

    /// True once for each time that it is asked.
    pub fn is_asked_for_findings(&mut self) -> bool {
        std::mem::replace(&mut self.answered, self.folder.findings_asked()) != self.answered
    }

    /// Work goes on unseen if they cannot be written.
    pub fn tell_findings(&self, findings: Vec<Findings>) {
        self.folder.tell_findings(&Reply { findings, ..Reply::default() }.encode_to_vec()).ok();
    }

    pub async fn persist(&mut self, write: fn(&mut LogWriter) -> Result<()>) -> Result<()> {
        let Self { folder, output, events, .. } = self;
        patiently(folder, |_| write(output).and_then(|()| write(events))).await
    }

    /// The `last` event counts only once all else is on the disk.
    pub async fn finish(mut self, last: Event) -> Result<()> {
        self.persist(LogWriter::sync).await?;
        self.events.add_event(now(), last);
        self.persist(LogWriter::sync).await
    }
}
