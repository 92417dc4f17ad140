// Saves a loop's failed iteration, so that the user can run it again on the client.
#pragma once

#include "interp/scope.h"
#include "state/random_streams.h"

namespace parhive {

struct FailedIteration {
  std::string source;
  Scope scope;
  // Includes the loop variable.
  std::map<std::string, octave_value> variables;
  std::vector<std::string> globals;
  std::vector<octave_value> call_info;
  double index;
  // The loop's `Seed`, or -1 if its random numbers come from `keys`.
  double seed;
  StreamKeys keys;
};

// The iteration is kept until the next loop begins.
void keep_failed_iteration(std::optional<FailedIteration> iteration);
// Returns a struct of the iteration's variables.
octave_value rerun_failed_iteration();

} // namespace parhive
