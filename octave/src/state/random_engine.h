// Lets an engine, such as Threefry, serve `rand` and `randn`. Octave's own generator still runs, so
// it reads the arguments, and its state still tells how far the stream has got.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

using RandomEngine = std::optional<ffi::EngineWords>;

// Removes the engine's words from the end of a generator's state, if it has any.
RandomEngine take_engine(octave_value &state);
octave_value with_engine(const octave_value &state, const ffi::EngineWords &engine);
// Returns the engine's numbers in the size and class of Octave's.
octave_value draw_like(const octave_value &octaves, ffi::EngineWords &engine, bool is_normal);

} // namespace parhive
