// The stack of running function calls. The evaluator maintains it, and `state/` fills in the rest.
#pragma once

#include "interp/compat.h"

#include <vector>

namespace parhive {

class FunctionState;
class ImportedVariable;

// One call. It exists while the function's body runs.
class ActiveCall {
public:
  explicit ActiveCall(octave_user_function *function) : function(function), outer(innermost) {
    innermost = this;
  }
  ~ActiveCall() { innermost = outer; }
  ActiveCall(const ActiveCall &) = delete;
  ActiveCall &operator=(const ActiveCall &) = delete;

  static inline ActiveCall *innermost = nullptr;

  octave_user_function *const function;
  ActiveCall *const outer;
  const octave::tree_statement *statement = nullptr;
  // Null unless this call's statements must be tracked for their use of shared state.
  const FunctionState *state = nullptr;
  // On a worker, the global and persistent variables that this call has declared.
  std::vector<std::pair<std::string, ImportedVariable *>> variables;
};

} // namespace parhive
