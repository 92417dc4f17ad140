// What the client does when Octave reaches a parfor loop.
#pragma once

#include "interp/compat.h"

namespace parhive {

void register_parfor_hooks();
// Runs iterations on the client as a worker would, so a parfor loop in them is a for loop.
void run_as_worker(const std::function<void()> &iterations);
} // namespace parhive
