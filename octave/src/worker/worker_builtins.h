// Octave's functions that would go wrong on a worker, whichever code of the loop calls them.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Waiting for the keyboard then sends the loop back to the client, and `toc` follows its `tic`.
void replace_builtins();

void watch_timer();
// The client's side: what `tic` would have returned at its last bare call; undefined if none.
octave_value client_timer();
// Until the worker's own bare `tic`, a bare `toc` measures from this.
void adopt_timer(const octave_value &timer);

} // namespace parhive
