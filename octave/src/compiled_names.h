// The public functions that have no function file. A call of one takes longer than a message
// between two workers.
#pragma once

namespace parhive {

void install_compiled_names();

} // namespace parhive
