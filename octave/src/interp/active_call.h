// The stack of running function calls. The evaluator maintains it, and `state/` fills in the rest.
#pragma once

#include "interp/compat.h"

#include <vector>

namespace parhive {

class FunctionState;
class ImportedVariable;

// Lasts as long as the body of a function runs.
class Call {
public:
  explicit Call(octave_user_function *function) : function(function), outer(innermost) {
    innermost = this;
  }
  ~Call() { innermost = outer; }
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  static inline Call *innermost = nullptr;

  octave_user_function *const function;
  Call *const outer;
  const octave::tree_statement *statement = nullptr;
  // Null while its statements need no following.
  const FunctionState *state = nullptr;
  // On a worker, what it has declared.
  std::vector<std::pair<std::string, ImportedVariable *>> variables;
};

} // namespace parhive
