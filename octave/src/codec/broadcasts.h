// Holds the large arrays that stay on the workers between loops. Octave copies an array before it
// writes to one that has another owner, so one that is held here is still what was sent.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// The number under which workers find the value, or 0 if it must go with its loop.
std::uint64_t broadcast(const octave_value &value, ffi::Broadcasts &of_loop);

} // namespace parhive
