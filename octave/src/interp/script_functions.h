// Functions that are defined at the prompt or in scripts. MATLAB scripts define theirs at the end,
// where Octave would reach them too late.
#pragma once

#include "interp/compat.h"

#include <map>
#include <vector>

namespace parhive {

using Functions = std::map<std::string, octave_value>;

void define_function(const octave_value &function);
// Returns all such functions. The pointer stays the same until they change.
std::shared_ptr<const Functions> defined_functions();
// Invalidates the cached list. Call it whenever Octave may have defined a function.
void forget_defined_functions();

// Defines the functions at the end of a script before it runs, and locks them against its `clear
// all`.
class ScriptFunctions {
public:
  explicit ScriptFunctions(octave::tree_statement_list &script);
  ~ScriptFunctions();
  ScriptFunctions(const ScriptFunctions &) = delete;
  ScriptFunctions &operator=(const ScriptFunctions &) = delete;

private:
  std::vector<octave_value> locked;
};

// Does the same for the scripts that were already running when the package was loaded. There is no
// hook for their end, so their functions stay locked until they are redefined.
void define_functions_of_running_scripts();

} // namespace parhive
