// A table of live Octave values that Rust refers to by number, such as a callback and its handle
// objects.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

std::uint64_t keep(const octave_value &value);
bool is_kept(std::uint64_t number);
octave_value &kept(std::uint64_t number);
// Removes the value from the table, and returns it.
octave_value take_kept(std::uint64_t number);
// Frees the values whose numbers Rust has dropped. The caller must hold none of Rust's locks.
void release_dropped_values();

} // namespace parhive
