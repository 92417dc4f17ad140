// Calls the Rust side of a public function, and converts what goes in and out.
#pragma once

#include "bridge.h"

namespace parhive {

octave_value_list call_public(const std::string &function, const octave_value_list &arguments);

// As much of a value as a public function looks at. Rust has the rest encoded if it needs it.
ffi::Value to_rust(const octave_value &given, int depth = 0);
// From the arguments of the call that is running.
octave_value picked(const ffi::Pick &pick);

} // namespace parhive
