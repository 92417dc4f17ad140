// Where the evaluator and Octave's own functions let parhive follow the use of shared state.
#pragma once

#include "state/function_state.h"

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
// `clear` is about to remove these functions. The empty name stands for all.
void before_function_clear(const std::vector<std::string> &functions);

// On a worker, follows `getenv`, `evalin` and the other functions that reach shared state.
void follow_state_builtins();

} // namespace parhive
