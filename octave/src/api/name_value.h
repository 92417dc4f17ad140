// `Name=value` in calls of our functions. Octave passes only the values, and the text of each
// argument.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Puts its name before each trailing argument whose text is `Name=value`.
octave_value_list with_option_names(const octave_value_list &arguments, const string_vector &texts);

} // namespace parhive
