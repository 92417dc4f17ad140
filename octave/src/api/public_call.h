// Calls the Rust implementation of a public function, and converts its arguments and results.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

octave_value_list call_public(const std::string &function, const octave_value_list &arguments,
                              int outputs = 1);

// How much of a value is converted for Rust. If Rust needs the rest, it asks for the value to be
// encoded or kept.
enum class Detail {
  // Enough to read any option.
  Full,
  // Objects, scalars and names. Of any other value, only its kind.
  Outline,
  // The outline of each item of a cell array.
  Items
};
ffi::Value to_rust(const octave_value &given, Detail detail = Detail::Full, int depth = 0);
octave_value from_rust(const ffi::Value &value);
// Returns an argument of the running `call_public`, or one item of a cell argument.
octave_value picked_argument(const ffi::ArgumentRef &pick);

// Wraps a call from Octave code: frees what is no longer used, and turns any failure into an Octave
// error.
octave_value_list run_entry_point(const std::function<octave_value_list()> &work);

} // namespace parhive
