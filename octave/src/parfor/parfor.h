// What the client does when Octave reaches a parfor loop.
#pragma once

#include "interp/compat.h"

namespace parhive {

void run_parfor(octave::tree_simple_for_command &loop);
// Runs iterations on the client as a worker would, so a parfor loop in them is a for loop.
void run_as_worker(const std::function<void()> &iterations);
// Seeds the generators, if the list is the body of a loop that has the numbers of workers.
void before_iteration(const octave::tree_statement_list &list);

} // namespace parhive
