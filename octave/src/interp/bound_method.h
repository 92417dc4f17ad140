// Function handles of the form `@object.method`.
#pragma once

#include "interp/compat.h"

namespace parhive {

// The object that `value` is bound to, or undefined if it is no such handle.
octave_value bound_object(const octave_value &value);
octave_value bind_method(const octave_value &object, const std::string &name);

} // namespace parhive
