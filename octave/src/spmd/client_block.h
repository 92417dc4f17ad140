// The client's side of an spmd block. `worker_block.cc` reads what this writes.

#pragma once

#include "interp/compat.h"

namespace parhive {

// Defines the function that a rewritten `spmd` header calls.
void install_spmd_header();

void register_spmd_hooks();

} // namespace parhive
