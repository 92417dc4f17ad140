// The public functions that have no function file. A call of such a file takes longer than a
// message between two workers, or than starting a future.
#pragma once

namespace parhive {

void install_compiled_names();

} // namespace parhive
