// Runs the user's `jobStartup`, `taskStartup`, `poolStartup` and `taskFinish`, if a worker's path
// has them.
#pragma once

#include <functional>

namespace parhive {

// For a job's worker. The first task that gets that far also runs `jobStartup`.
void run_with_startup_files(const std::function<void()> &task);
// For a pool's worker, whose one task lasts until the pool closes.
void start_pool_task();
void finish_pool_task();

} // namespace parhive
