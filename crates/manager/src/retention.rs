//! Deletes the jobs that ended long ago, if the admin has asked for that.

use std::convert::Infallible;
use std::time::Duration;

use parhive_store::now;

use crate::manager::Shared;

const LOOK_EVERY: Duration = Duration::from_secs(60);

pub async fn delete_old_jobs(manager: &Shared, keep: Option<Duration>) -> Infallible {
    let Some(keep) = keep else { return std::future::pending().await };
    loop {
        tokio::time::sleep(keep.clamp(Duration::from_secs(1), LOOK_EVERY)).await;
        let mut manager = manager.borrow_mut();
        let is_old =
            |&job: &_| manager.queue.progress(job).is_ok_and(|it| it.0.is_older(keep, now()));
        let old: Vec<_> = manager.queue.job_ids().filter(is_old).collect();
        for job in old {
            // After a failure it is tried again at the next look.
            if manager.change(|it| it.delete(job.into())).is_ok() {
                tracing::info!("job {job} is deleted, as --keep-days asks");
            }
        }
    }
}
