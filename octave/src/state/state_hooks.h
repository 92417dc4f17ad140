// Where the evaluator and Octave's own functions let parhive follow the use of shared state.
#pragma once

#include "state/function_state.h"

namespace parhive {

using Evaluation = std::function<void()>;

// Tracks declarations, statements and scripts, in every process.
void register_state_hooks();

// On a worker: what this does to the state is the worker's own set-up.
void run_as_set_up(const Evaluation &run);

// Declares a global in the frame of a loop's body.
void declare_for_body(Call &call, const std::string &name);
// `clear` is about to remove these functions. The empty name stands for all.
void before_function_clear(const std::vector<std::string> &functions);

// On a worker, follows `getenv`, `evalin` and the other functions that reach shared state.
void follow_state_builtins();

} // namespace parhive
