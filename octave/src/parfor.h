// What the client does when Octave reaches a parfor loop.
#pragma once

#include "compat.h"

namespace parhive {

void run_parfor(octave::tree_simple_for_command &loop);
// Seeds the generators, if the list is the body of a loop with a Seed that runs on the client.
void before_iteration(const octave::tree_statement_list &list);

} // namespace parhive
