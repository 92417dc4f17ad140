//! Deletes the jobs that ended long ago, if the admin has asked for that.

use std::convert::Infallible;
use std::time::Duration;

use parhive_core::model::Time;
use parhive_store::now;

use crate::manager::{Manager, Shared};

const CHECK_INTERVAL: Duration = Duration::from_secs(60);

pub async fn delete_old_jobs(manager: &Shared, keep: Option<Duration>) -> Infallible {
    let Some(keep) = keep else { return std::future::pending().await };
    loop {
        tokio::time::sleep(keep.clamp(Duration::from_secs(1), CHECK_INTERVAL)).await;
        manager.borrow_mut().delete_jobs_older_than(keep, now());
    }
}

impl Manager {
    pub fn delete_jobs_older_than(&mut self, keep: Duration, now: Time) {
        let is_old = |&job: &_| {
            self.queue.progress(job).is_ok_and(|(progress, _)| progress.is_older(keep, now))
        };
        let old: Vec<_> = self.queue.job_ids().filter(is_old).collect();
        for job in old {
            // A deletion that fails is tried again at the next check.
            if self.change(|manager| manager.delete(job.into())).is_ok() {
                tracing::info!("job {job} is deleted, as --keep-days asks");
            }
        }
    }
}
