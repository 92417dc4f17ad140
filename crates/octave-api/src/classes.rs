//! All public classes, so that a saved or sent object can be rebuilt from its class's name.

use parhive_interp::object::Class;

use crate::clusters::{job_manager, local, scheduler};
use crate::common::worker_record;
use crate::futures::future;
use crate::jobs::{job, store, task};
use crate::parfor::options;
use crate::pools::{constant, data_queue, pool, settings_view};
use crate::random::stream;
use crate::spmd::{codistributor, composite};
use crate::worker::current;

const CLASSES: &[&Class] = &[
    &local::LOCAL,
    &job_manager::MANAGER,
    &job::FOLDER_JOB,
    &job::MANAGED_JOB,
    &task::FOLDER_TASK,
    &task::MANAGED_TASK,
    &store::VALUE_STORE,
    &store::FILE_STORE,
    &pool::POOL,
    &pool::PROCESS_POOL,
    &pool::CLUSTER_POOL,
    &pool::BACKGROUND_POOL,
    &settings_view::SETTINGS,
    &settings_view::POOL_SETTINGS,
    &future::FEVAL,
    &future::ON_ALL,
    &future::AFTER_EACH,
    &future::AFTER_ALL,
    &future::FEVAL_QUEUE,
    &data_queue::DATA_QUEUE,
    &data_queue::POLLABLE,
    &data_queue::LISTENER,
    &constant::CONSTANT,
    &composite::COMPOSITE,
    &codistributor::CODISTRIBUTOR,
    &options::PARFOR_OPTIONS,
    &stream::RAND_STREAM,
    &current::TASK,
    &worker_record::WORKER,
];

fn all() -> impl Iterator<Item = &'static Class> {
    CLASSES.iter().copied().chain(&scheduler::CLASSES)
}

pub fn class_named(name: &str) -> Option<&'static Class> {
    all().find(|class| class.name == name)
}

/// Whether `isa` can be true of this name.
pub fn is_class(name: &str) -> bool {
    all().any(|class| class.name == name || class.parents.contains(&name))
}
