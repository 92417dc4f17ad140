//! The list of public classes, by which a stored object finds its class again.

use parhive_interp::object::Class;

use crate::{
    cluster, codistributor, composite, constant, future, job, job_manager, parfeval,
    parfor_options, pool, queue, rand_stream, scheduler, task, worker,
};

const CLASSES: &[&Class] = &[
    &cluster::LOCAL,
    &job_manager::MANAGER,
    &job::LOCAL_JOB,
    &job::MANAGED_JOB,
    &task::LOCAL_TASK,
    &task::MANAGED_TASK,
    &pool::POOL,
    &pool::PROCESS_POOL,
    &pool::CLUSTER_POOL,
    &pool::BACKGROUND_POOL,
    &future::FEVAL,
    &future::ON_ALL,
    &future::AFTER_EACH,
    &future::AFTER_ALL,
    &parfeval::FEVAL_QUEUE,
    &queue::DATA_QUEUE,
    &queue::POLLABLE,
    &queue::LISTENER,
    &constant::CONSTANT,
    &composite::COMPOSITE,
    &codistributor::CODISTRIBUTOR,
    &parfor_options::PARFOR_OPTIONS,
    &rand_stream::RAND_STREAM,
    &worker::TASK,
    &worker::WORKER,
];

pub fn class_named(name: &str) -> Option<&'static Class> {
    CLASSES.iter().copied().chain(&scheduler::CLASSES).find(|class| class.name == name)
}
