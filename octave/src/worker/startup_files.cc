#include "worker/startup_files.h"

#include "api/public_call.h"
#include "interp/builtins.h"
#include "worker/user_function.h"

namespace parhive {
namespace {

struct StartupFile {
  const char *name;
  // The public function that gives its argument, if it has one.
  const char *argument;
  // A search for a missing function takes longer than a short task, so it is made once.
  std::optional<bool> is_present = {};

  void run() {
    if (!is_present)
      is_present = !query_builtin("file_in_loadpath", ovl(std::string(name) + ".m"))(0).isempty();
    if (!*is_present)
      return;
    const octave_value found = symbols().find_function(name);
    const bool takes_argument = argument && found.is_user_function() &&
                                call_builtin("nargin", ovl(name), 1)(0).int_value() != 0;
    interpreter().feval(name, takes_argument ? call_public(argument, {}) : ovl());
  }
};

StartupFile job_startup{"jobStartup", "getCurrentJob"},
    task_startup{"taskStartup", "getCurrentTask"}, pool_startup{"poolStartup", nullptr},
    task_finish{"taskFinish", "getCurrentTask"};
bool has_started = false;

// The task's own work is done, so a failure here must not discard its results.
void run_task_finish() {
  if (const std::exception_ptr failure = failure_of([] { task_finish.run(); }))
    warning_with_id("parhive:job:callbackFailed", "taskFinish has failed: %s",
                    error_of(failure).message().c_str());
}

} // namespace

void run_with_startup_files(const std::function<void()> &task) {
  if (!has_started)
    job_startup.run();
  has_started = true;
  task_startup.run();
  const std::exception_ptr failure = failure_of(task);
  run_task_finish();
  if (failure)
    std::rethrow_exception(failure);
}

void start_pool_task() {
  for (StartupFile *file : {&job_startup, &task_startup, &pool_startup})
    file->run();
  has_started = true;
}

void finish_pool_task() {
  if (has_started)
    run_task_finish();
}

} // namespace parhive
