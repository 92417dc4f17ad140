// Caches large broadcast arrays on the workers between loops. The client holds a reference to each,
// and Octave copies a shared array before writing to it. So the same address means the same
// content.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// Returns the id under which workers find the value, or 0 if it must be sent with its loop.
std::uint64_t broadcast(const octave_value &value, ffi::Broadcasts &of_loop);

} // namespace parhive
