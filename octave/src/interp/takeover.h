// Takes the parfor keyword over from a stock Octave. This leans on the interpreter's internals, so
// all of it is here.
#pragma once

#include <string>

namespace parhive {

// Returns what went wrong, having undone everything; empty if the takeover works.
std::string take_over();
bool has_taken_over();
void give_back();

} // namespace parhive
