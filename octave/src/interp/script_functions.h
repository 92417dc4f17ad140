// The functions that have no file. MATLAB scripts define theirs at the end, where Octave reaches
// them too late.
#pragma once

#include "interp/compat.h"

#include <map>
#include <vector>

namespace parhive {

using Functions = std::map<std::string, octave_value>;

void define_function(const octave_value &function);
// Those of the prompt and of scripts. It is the very same object until they change.
std::shared_ptr<const Functions> defined_functions();
// Octave has defined one, or may have.
void forget_defined_functions();

// Defines the functions at the end of a script, and shields them from its `clear all`.
class ScriptFunctions {
public:
  explicit ScriptFunctions(octave::tree_statement_list &script);
  ~ScriptFunctions();
  ScriptFunctions(const ScriptFunctions &) = delete;
  ScriptFunctions &operator=(const ScriptFunctions &) = delete;

private:
  std::vector<octave_value> locked;
};

// For the scripts that were already running when they loaded the package. Their end cannot be
// seen, so their functions stay shielded until they are defined again.
void define_functions_of_running_scripts();

} // namespace parhive
