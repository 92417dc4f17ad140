//! How a job's tasks are shared among a scheduler's jobs.

use parhive_config::site::USUAL_WORKERS;
use parhive_core::model::{JobKind, JobSpec, Site};
use parhive_core::{ErrorId, Result, fail};
use parhive_schedulers::{Array, Shape};
use parhive_store::folder::Layout;

/// Each batch takes one call of the submit command.
// RENAME: MAX_BATCHES
const MOST_BATCHES: u32 = 1000;
/// Each worker of a packed job takes about this many parts, so that all end at about one time.
// RENAME: PARTS_PER_WORKER
const TURNS: u32 = 64;
// RENAME: MAX_TASKS_PER_PART
const LARGEST_PART: u32 = 16;

#[derive(Debug, PartialEq)]
pub struct Arrangement {
    pub layout: Layout,
    /// The last array may have fewer.
    // RENAME: runs_per_array
    batch: u32,
    /// How many runs may go at once; 0 for all.
    throttle: u32,
}

fn packed(tasks: u32, runs: u32, workers: u32) -> Layout {
    let part = (tasks / runs / workers / TURNS).clamp(1, LARGEST_PART);
    Layout { runs, workers, part, is_packed: true }
}

/// `group_size` is the number of workers of a communicating job.
pub fn arrange(
    site: &Site,
    spec: &JobSpec,
    (tasks, group_size): (u32, u32),
    largest_array: u32,
) -> Result<Arrangement> {
    let (needs, batch, tasks) = (&spec.needs, largest_array.max(1), tasks.max(1));
    let limit = [site.workers, needs.most_workers].into_iter().filter(|&it| it > 0).min();
    let least = needs.least_workers.clamp(1, tasks);
    if limit.is_some_and(|limit| limit < least) {
        fail!(
            ErrorId::JobUnfit,
            "the job needs {least} workers at once, and this cluster's NumWorkers is {}. Lower its \
             NumWorkersRange.",
            site.workers
        );
    }
    let together = |workers| Layout { runs: 1, workers, part: 0, is_packed: false };
    let workers = site.workers_per_allocation.clamp(1, tasks.min(limit.unwrap_or(u32::MAX)));
    let parts = tasks.div_ceil(workers);
    let at_once = limit.map_or(parts, |limit| (limit / workers).min(parts));
    let layout = match () {
        () if spec.kind() != JobKind::Independent => together(group_size),
        // Only a private job manager can start tasks together, or limit them on each node.
        () if least > 1 || needs.tasks_per_node > 0 => {
            together(limit.unwrap_or(USUAL_WORKERS.max(least)).min(tasks))
        }
        () if site.allocations > 0 => packed(tasks, site.allocations.min(at_once), workers),
        // No scheduler can throttle several arrays together.
        () if at_once < parts && parts > batch => packed(tasks, at_once, workers),
        () => Layout { runs: parts, workers, part: workers, is_packed: false },
    };
    if layout.runs.div_ceil(batch) > MOST_BATCHES {
        fail!(
            ErrorId::JobTooManyTasks,
            "the job's {tasks} tasks would take {} calls of the submit command, and the limit is \
             {MOST_BATCHES}. Set the cluster's Allocations, which packs them in so many.",
            layout.runs.div_ceil(batch)
        );
    }
    let throttle = if at_once < layout.runs { at_once } else { 0 };
    Ok(Arrangement { layout, batch, throttle })
}

impl Arrangement {
    /// Each batch's first run, and its array if it has several runs.
    pub fn batches(&self) -> impl Iterator<Item = (u32, Option<Array>)> {
        (1..=self.layout.runs).step_by(self.batch as usize).map(|first| {
            let count = self.batch.min(self.layout.runs + 1 - first);
            (first, (count > 1).then_some(Array { count, throttle: self.throttle }))
        })
    }

    pub fn shape(&self, spec: &JobSpec, threads: u32) -> Shape {
        let (workers, needs) = (self.layout.workers, &spec.needs);
        let (slots, each) = if self.layout.part == 0 { (workers, 1) } else { (1, workers) };
        let memory = needs.memory.saturating_mul(each.into());
        Shape {
            slots,
            cores: each.saturating_mul(threads.max(1)),
            memory,
            per_node: needs.tasks_per_node,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its runs, their workers, whether it is packed, its arrays' sizes and their throttle.
    fn of(tasks: u32, site: Site) -> (u32, u32, bool, Vec<u32>, u32) {
        let it = arrange(&site, &JobSpec::default(), (tasks, 1), 1000).unwrap();
        let sizes = it.batches().map(|(_, array)| array.map_or(1, |it| it.count)).collect();
        (it.layout.runs, it.layout.workers, it.layout.is_packed, sizes, it.throttle)
    }

    #[test]
    fn a_task_has_its_own_run_unless_the_site_packs_or_cannot_throttle() {
        let site = |workers, allocations, workers_per_allocation| Site {
            workers,
            allocations,
            workers_per_allocation,
            ..Site::default()
        };
        assert_eq!(of(2001, site(0, 0, 0)), (2001, 1, false, vec![1000, 1000, 1], 0));
        assert_eq!(of(10, site(4, 0, 0)), (10, 1, false, vec![10], 4));
        assert_eq!(of(10, site(0, 0, 4)), (3, 4, false, vec![3], 0));
        assert_eq!(of(10_000, site(0, 3, 8)), (3, 8, true, vec![3], 0));
        assert_eq!(of(10_000, site(20, 3, 8)), (2, 8, true, vec![2], 0));
        assert_eq!(of(10_000, site(5, 0, 0)), (5, 1, true, vec![5], 0));
        assert_eq!(of(1, site(0, 3, 8)), (1, 1, true, vec![1], 0));
        let refusal = arrange(&site(0, 0, 0), &JobSpec::default(), (1001, 1), 1).unwrap_err();
        assert!(refusal.is(ErrorId::JobTooManyTasks));
    }
}
