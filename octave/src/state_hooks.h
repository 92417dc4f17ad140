// Where the evaluator and Octave's own functions let parhive follow the use of shared state.
#pragma once

#include "function_state.h"

namespace parhive {

using Evaluation = std::function<void()>;

// Each runs its last argument once.
void run_declaration(octave::tree_decl_command &declaration, const Evaluation &run);
void run_followed_statement(const ffi::StatementFacts &facts, const Evaluation &run);
void run_appdata_function(octave_user_function &function, const Evaluation &run);
// On a worker: what this does to the state is the worker's own set-up.
void run_as_set_up(const Evaluation &run);

inline bool is_appdata_function(octave_user_function &function) {
  if (!function.is_system_fcn_file())
    return false;
  const std::string name = function.name();
  return name.size() > 7 && name.compare(name.size() - 7, 7, "appdata") == 0;
}

// A script is about to run in the current call, and may use any of its variables.
void before_script();
// Declares a global in the frame of a loop's body.
void declare_for_body(Call &call, const std::string &name);
// Whether a function's once-only set-up is running.
bool is_setting_up();
// What is being set up now holds a file or a name that belongs to this process.
void note_process_bound();

// On a worker, follows `getenv`, `setenv`, `evalin` and `assignin`.
void follow_state_builtins();

} // namespace parhive
