//! An attempt that is a command.

use parhive_core::model::{TaskError, Variable};
use parhive_core::{Error, ErrorId, Result};
use parhive_protocol::fork_server::Fork;
use parhive_protocol::membership::Start;
use parhive_store::files::{as_bytes, as_path};
use parhive_worker::{Layout, THREAD_VARIABLES, job_variables};

use super::capture::{Capture, Pipe};
use super::job::Job;
use super::{Ending, Tasks, cannot_start, time_out};
use crate::exit_status::{cause, was_signalled};
use crate::process_monitor::{MemoryLimit, Observed};

pub async fn run(tasks: &Tasks, job: &Job, start: &Start) -> Result<Ending> {
    let layout = Layout::for_command(&job.launch, job.copies(tasks).await?);
    let threads =
        |name: &str| Variable { name: name.into(), value: job.launch.threads.to_string().into() };
    let mut variables = Vec::from_iter(
        THREAD_VARIABLES.into_iter().filter(|_| job.launch.threads > 1).map(threads),
    );
    variables.extend(job_variables(&job.launch, start.attempt, &tasks.seat.node));
    variables.push(Variable { name: "PWD".into(), value: as_bytes(&layout.folder) });
    // A word that is the full path of an attached file stands for its copy.
    let word = |word: &Vec<u8>| as_bytes(layout.relocate(as_path(word)));
    let command = start.work.command.iter().map(word).collect();
    let fork = Fork { command, folder: as_bytes(&layout.folder), variables, ..Fork::default() };

    let mut pipe = Pipe::new().map_err(cannot_start)?;
    let output = pipe.writer().try_clone_to_owned().map_err(cannot_start)?;
    let limit = MemoryLimit::new(job.launch.memory);
    let mut child =
        tasks.commands.fork(limit.applied_to(fork), vec![output]).await.map_err(cannot_start)?;
    let (process, observed) =
        (child.id, Observed::new(child.id, tasks.seat_of(&start.worker), None));
    observed.runs(Some(start.attempt));
    let mut capture = Capture::new(&mut pipe, &tasks.reports, start);
    let ended: std::result::Result<_, TaskError> = tokio::select! {
        ended = child.ended() => Ok(ended),
        error = time_out(&start.options) => Err(error),
        excess = limit.exceeded(process) => Err(excess.into()),
        never = capture.forward() => match never {},
    };
    child.kill();
    child.ended().await;
    drop(capture);
    let error = match limit.kernels_verdict().map_or(ended, |excess| Err(excess.into())) {
        Ok(ended) if ended.worker == 0 => {
            return Err(Error::new(
                ErrorId::TaskWorkerLost,
                "the process that watched it was killed",
            ));
        }
        Ok(ended) if ended.status == 0 => None,
        Ok(ended) => {
            let how = cause(&ended);
            let message = format!("the command {how}.{}", pipe.last_words());
            let error = Error::new(ErrorId::TaskCommandFailed, message);
            Some(TaskError { was_signalled: was_signalled(&ended), ..error.into() })
        }
        Err(late) => Some(late),
    };
    Ok(Ending { result: None, error, process: child.id })
}
