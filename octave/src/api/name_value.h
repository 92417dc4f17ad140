// `Name=value` in code that Octave parsed before the package was loaded, such as the script that
// loads it. The lexer has not rewritten such a call, so the names come from the arguments' text.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Puts its name before each trailing argument whose text is `Name=value`.
octave_value_list with_option_names(const octave_value_list &arguments, const string_vector &texts);

} // namespace parhive
