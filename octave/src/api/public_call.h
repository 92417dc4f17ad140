// Calls the Rust side of a public function, and converts what goes in and out.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

octave_value_list call_public(const std::string &function, const octave_value_list &arguments,
                              int outputs = 1);

// How much of a value Rust reads. It has the rest encoded or kept if it needs it.
enum class Detail {
  // As much as any option needs.
  Full,
  // Objects, scalars and names; of all else only the kind.
  Outline,
  // The outline of each item of a cell array.
  Items
};
ffi::Value to_rust(const octave_value &given, Detail detail = Detail::Full, int depth = 0);
octave_value from_rust(const ffi::Value &value);
// From the arguments of the call that is running.
octave_value picked(const ffi::Pick &pick);

// A call from Octave's code.
octave_value_list serving(const std::function<octave_value_list()> &work);

} // namespace parhive
