// Replaces the built-in functions that would misbehave on a worker, whichever code calls them.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Makes keyboard input fall back to the client, and makes `toc` measure from the client's `tic`.
void replace_builtins();

void watch_timer();
// On the client, returns the timer id of the last `tic` without outputs; undefined if there was
// none.
octave_value client_timer();
// Makes `toc` without arguments measure from this timer, until the worker calls `tic` without
// outputs.
void use_client_timer(const octave_value &timer);

} // namespace parhive
