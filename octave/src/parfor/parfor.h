// Decides where a parfor loop runs, and runs on the client whatever the pool does not.
#pragma once

#include "interp/compat.h"

namespace parhive {

void register_parfor_hooks();
// Runs iterations on the client as a worker would: a parfor loop inside them is a plain for loop.
void run_as_worker(const std::function<void()> &iterations);
} // namespace parhive
