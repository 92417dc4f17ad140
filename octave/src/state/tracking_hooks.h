// Hooks into the evaluator and into built-in functions, to track how code uses shared state.
#pragma once

#include "state/function_state.h"

namespace parhive {

using Evaluation = std::function<void()>;

// Tracks declarations, statements and scripts, in every process.
void register_state_hooks();

// On a worker, runs code whose changes to the state count as the worker's own set-up.
void run_as_set_up(const Evaluation &run);

// Declares a global in the frame of a loop's body.
void declare_for_body(ActiveCall &call, const std::string &name);
// Called before `clear` removes these functions. The empty name stands for all.
void before_function_clear(const std::vector<std::string> &functions);

// On a worker, tracks `getenv`, `evalin` and the other functions that reach shared state.
void track_state_builtins();

} // namespace parhive
