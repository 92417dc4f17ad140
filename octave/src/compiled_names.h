// The public functions that skip their function files. A call of one of those takes longer than a
// message between two workers. The files give their help, and serve handles, which Octave binds to
// the path.
#pragma once

#include <string>

namespace parhive {

void install_compiled_names(const std::string &library);
void remove_compiled_names(const std::string &library);

} // namespace parhive
