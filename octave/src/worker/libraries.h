// Has a worker load a MEX or oct-file anew once it has been rebuilt.
#pragma once

namespace parhive {

// After work that may have loaded some, and before the client hears that it is over.
void watch_libraries();
void unload_rebuilt_libraries();

} // namespace parhive
