// What the client does when Octave reaches a parfor loop.
#pragma once

#include "compat.h"

namespace parhive {

void run_parfor(octave::tree_simple_for_command &loop);

} // namespace parhive
