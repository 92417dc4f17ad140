//! What all kinds of attempt share: their result, their timeout, and the error of a failed start.

use std::time::Duration;

use parhive_core::model::{Blob, TaskError, TaskOptions};
use parhive_core::{Error, ErrorId, units};

/// How an attempt ended, unless it lost its worker: that is an `Err`.
pub struct AttemptResult {
    pub result: Option<Blob>,
    pub error: Option<TaskError>,
    pub process: u32,
}

/// Never returns for a task with no `Timeout`.
pub async fn time_out(options: &TaskOptions) -> TaskError {
    let limit = options.timeout_seconds.and_then(|limit| Duration::try_from_secs_f64(limit).ok());
    let Some(limit) = limit else { return std::future::pending().await };
    tokio::time::sleep(limit).await;
    let spelled = units::time_limit(limit);
    let message =
        format!("the task was stopped at its Timeout of {spelled}. Give it a longer one.");
    Error::new(ErrorId::TaskTimeout, message).into()
}

/// The error of an attempt that this node could not set up.
pub fn cannot_start(cause: impl std::fmt::Display) -> Error {
    let advice =
        "Check the node's disk, and its limits on memory, processes and files (ulimit -a).";
    Error::new(ErrorId::NodeCannotStart, format!("its node could not start it: {cause}. {advice}"))
}
