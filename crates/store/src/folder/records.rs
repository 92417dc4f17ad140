//! The records in a job folder's files.

pub use crate::proto::change_envelope::Body as Change;
pub use crate::proto::event_envelope::Body as Event;
pub use crate::proto::{
    AddedTasks, Batch, Cancellation, ChangeEnvelope, Creation, EventEnvelope, LostRuns, RunEnd,
    RunLayout, SchedulerSubmission, Submission, TaskEvent,
};
pub(super) use crate::proto::{DatedChange, DatedEvent};

parhive_core::envelope!(Change in ChangeEnvelope);

parhive_core::envelope!(Event in EventEnvelope);
