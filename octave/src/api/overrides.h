// Overrides some function files of Octave and its packages, such as `ver` and `parcellfun`. The
// evaluator hands over the call as that very file begins to run. So the path does not change, the
// order of loading does not matter, and a user's function of the same name is left alone.
//
// An override is a file in `private/overrides`. It gets a handle to the stock function, `nargout`
// and the arguments. It returns the outputs in a cell array, or `[]` to let the stock function run.
#pragma once

#include "interp/compat.h"

namespace parhive {

// The built-in setting that holds `AnswerAsToolbox`, `ReplaceParcellfun` and `UseParallel`.
constexpr const char *overrides_setting = "__parhive_overrides__";

void install_overrides();
// Undoes what the setting has turned on.
void switch_overrides_off();
bool answers_as_toolbox();

} // namespace parhive
