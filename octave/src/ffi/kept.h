// Live values that Rust refers to by number, such as a callback with the handle objects in it.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

std::uint64_t keep(const octave_value &value);
bool is_kept(std::uint64_t number);
octave_value &kept(std::uint64_t number);
// It is no longer kept.
octave_value take_kept(std::uint64_t number);
// Lets go of those that Rust has dropped. No lock of Rust's may be held.
void drop_unwanted();

} // namespace parhive
