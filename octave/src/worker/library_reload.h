// Makes a worker reload a MEX or oct-file once it has been rebuilt.
#pragma once

namespace parhive {

// Call this after work that may have loaded a library, and before reporting that work's end to the
// client.
void watch_libraries();
void unload_rebuilt_libraries();

} // namespace parhive
