// The Octave side of `parhive run`.
#pragma once

namespace parhive {

// Runs the file that PARHIVE_RUN_0 names, with PARHIVE_RUN_1 and so on as its arguments.
void run_program();

} // namespace parhive
