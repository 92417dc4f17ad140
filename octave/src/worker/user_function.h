// Calls the user's function for a task, a future or a callback, and reports the outcome.
#pragma once

#include "codec/codec.h"

namespace parhive {

// `function` is a handle or a name. Returns a row of exactly `wanted` outputs.
Cell call_function(octave_value function, const octave_value_list &arguments, int wanted);
// Like `call_function`, but returns the outputs encoded.
std::unique_ptr<Encoder> run_function(const octave_value &function,
                                      const octave_value_list &arguments, int wanted);

template <class Work> std::exception_ptr failure_of(Work work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    interpreter().recover_from_exception();
    return std::current_exception();
  }
}

// Converts a failure to an Octave error. Rethrows anything that is not an error in the user's code:
// a `Refusal`, an interrupt or an exit.
octave::execution_exception error_of(const std::exception_ptr &failure);
ffi::OctaveError to_octave_error(const octave::execution_exception &raised);
// Reports the outcome of the worker's current task or future.
void report_outcome(ffi::Worker &link, const std::exception_ptr &failure,
                    std::unique_ptr<Encoder> results);
void flush_output();

} // namespace parhive
