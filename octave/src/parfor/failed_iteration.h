// Keeps what it takes to run a loop's failed iteration again, on the client.
#pragma once

#include "interp/scope.h"
#include "state/random_streams.h"

namespace parhive {

struct FailedIteration {
  std::string source;
  Scope scope;
  // With the loop variable.
  std::map<std::string, octave_value> variables;
  std::vector<std::string> globals;
  std::vector<octave_value> call_facts;
  double index;
  // The loop's `Seed`, or -1 if it has the keys.
  double seed;
  StreamKeys keys;
};

// It is kept until the next loop begins.
void keep_failed_iteration(std::optional<FailedIteration> iteration);
// Returns a struct of its variables.
octave_value rerun_failed_iteration();

} // namespace parhive
